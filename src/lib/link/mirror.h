/* How a box that shares no folder with the host sends its changes back, on the stream
 * CONTROL_MIRROR. The guest sends rounds of records, unasked from time to time, and at once for
 * each byte that the monitor sends. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/reader.h"

#define MIRROR_DEPTH_MAX 256
#define MIRROR_DATA_MAX (64 * KIB)
#define MIRROR_RECORD_MAX (MIRROR_DATA_MAX + KIB)
/* Where cordon-mirror finds each writable folder, numbered in the order of the guest's plan. */
#define MIRROR_ROOT_PATH "/box/%ju"

enum mirror_kind {
    MIRROR_ROOT,   /* what follows is in the writable folder with this number */
    MIRROR_ENTER,  /* name, mode: a folder, in which what follows lies */
    MIRROR_LEAVE,  /* back to its parent */
    MIRROR_FILE,   /* number is the size of a new content, which is all holes so far */
    MIRROR_DATA,   /* data, at the offset in number */
    MIRROR_KEEP,   /* name, mode: the content is whole; number is its time in nanoseconds */
    MIRROR_LINK,   /* name, and the target in data, with its NUL */
    MIRROR_REMOVE, /* name */
    MIRROR_DONE,   /* the end of a round that was asked for */
    MIRROR_KINDS,
};

/* On the stream, each is a blob of these fields. */
struct mirror_record {
    enum mirror_kind kind;
    const char *name;
    uint16_t mode;
    uint64_t number;
    const char *data;
    size_t len;
};

int mirror_record_put(struct buf *out, const struct mirror_record *record);
/* Reads a blob's content. A name that passes is one plain step of a path, and a mode that passes
 * has only permission bits. */
int mirror_record_parse(const void *bytes, size_t len, struct mirror_record *record);
