/* Stores files' contents end to end in packs, which costs far less than one file for each. A
 * finished pack never changes. Boxes share packs by hard link, so removing the last box frees one.
 * Whatever is read back is checked against its hash. */
#pragma once

#include "lib/base/box_folder.h"
#include "lib/changeset/change.h"

#include <stdatomic.h>

struct contents {
    int dir;           /* the folder of finished packs, or -1 */
    int checkpoints;   /* the folder of those of checkpoints, or -1 */
    uint64_t new_pack; /* the pack that is being written, or 0 */
    int new_fd;
    _Atomic uint64_t new_size;
};

#define CONTENTS_INIT                              \
    {                                              \
        .dir = -1, .checkpoints = -1, .new_fd = -1 \
    }

struct pack_name {
    char text[17];
};

struct pack_name pack_name(uint64_t pack);

void contents_close(struct contents *contents);
/* Opens the packs of the box whose folder is BOX_DIR, if it has any. */
void contents_open(struct contents *contents, int box_dir);
/* Moves the new pack of FROM to TO, in place of its own. */
void contents_take_pack(struct contents *to, struct contents *from);
/* Starts a new pack in DIR. */
int contents_begin(struct contents *contents, int dir);

void content_hash(const void *bytes, size_t len, struct version *version);
/* Hashes the first VERSION->size bytes of FD. -EPIPE if it is shorter. */
int content_hash_file(int fd, struct version *version);

/* These add content that is already hashed to the new pack. Several threads may call them. */
int contents_keep(struct contents *contents, const void *bytes, struct version *version);
int contents_keep_file(struct contents *contents, int fd, struct version *version);

/* Fills in the hash of NAME in DIR, which VERSION describes, and stores its content if CONTENTS is
 * not NULL. The stored bytes match the hash even if the file is being written. -ESTALE if the file
 * no longer matches VERSION. */
int contents_capture(struct contents *contents, int dir, const char *name, struct version *version);

/* As contents_capture for a regular file, but stores only how it differs from OLDER, if that is
 * much smaller. Gives 1 if so, and 0 if it has stored nothing. */
int contents_capture_delta(struct contents *contents, int dir, const char *name,
                           const struct version *older, struct version *version);
/* The one or two stretches of packs that VERSION needs: only `pack`, `offset` and `size` are set.
 */
int contents_locate(const struct contents *contents, const struct version *version,
                    struct version stretches[2]);

/* These read stored content back. -EBADMSG if it is damaged. */
int contents_send(const struct contents *contents, const struct version *version, int fd);
int contents_load(const struct contents *contents, const struct version *version, struct buf *out);
typedef void content_scanner(void *context, const char *bytes, size_t len, uint64_t offset);
int contents_scan(const struct contents *contents, const struct version *version,
                  content_scanner *scan, void *context);
/* Sets the error for a failure of one of those three on PATH. */
int contents_failure(int code, const char *path, struct error *err);
