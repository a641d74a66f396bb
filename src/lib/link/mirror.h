/* The records that describe changes to a folder. They have three uses:
 * - A guest that shares no folder with the host sends its changes on the stream CONTROL_MIRROR. It
 *   sends a round of records from time to time, and at once for each byte that the monitor sends.
 * - A fleet's packed tree is a file that holds one round.
 * - `cordon cp` takes one file or folder out of a box as one round.
 * lib/wire/mirror_output.h writes the records, and confined/mirror/writer.h applies them. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/reader.h"
#include "lib/base/units.h"

#define MIRROR_DEPTH_MAX 256
#define MIRROR_DATA_MAX (64 * KIB)
#define MIRROR_RECORD_MAX (MIRROR_DATA_MAX + KIB)
/* Where cordon-mirror finds each writable folder, numbered in the order of the guest's plan. */
#define MIRROR_ROOT_PATH "/box/%ju"
#define TREE_SIZE_MAX ((uint64_t)16 * 1024 * MIB)
#define COPY_ENTRIES_MAX 500000
/* The name of what `cordon cp` takes out of a box, whatever it is called there. */
#define MIRROR_EXPORTED "exported"

/* The descriptors that cordon-mirror is given with a mode. Its main.c says what each is for. */
enum {
    TREE_FD_FILE = 3,
    TREE_FD_ROOT,
    TREE_FD_SOURCE,
};

enum mirror_kind {
    MIRROR_ROOT,   /* what follows is in the writable folder with this number */
    MIRROR_ENTER,  /* name, mode: enters a folder, which is made if need be */
    MIRROR_LEAVE,  /* back to its parent */
    MIRROR_FILE,   /* starts a file; number is its size, and it is all holes so far */
    MIRROR_DATA,   /* data, at the offset in number */
    MIRROR_KEEP,   /* name, mode: ends the file; number is its mtime in nanoseconds */
    MIRROR_LINK,   /* name, and the target in data, with its NUL */
    MIRROR_REMOVE, /* name */
    MIRROR_DONE,   /* the end of a round that was asked for */
    MIRROR_KINDS,
};

/* On the stream, each record is a blob of these fields. */
struct mirror_record {
    enum mirror_kind kind;
    const char *name;
    uint16_t mode;
    uint64_t number;
    const char *data;
    size_t len;
};

int mirror_record_put(struct buf *out, const struct mirror_record *record);
/* Parses the content of one blob. It refuses a name that is not a single plain component of a
 * path, and a mode with more than the permission bits. */
int mirror_record_parse(const void *bytes, size_t len, struct mirror_record *record);
