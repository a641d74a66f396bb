/* What `cordon files` in a box writes to cordon-serve. The box is hostile and the server is not
 * confined, so each record is a FRAME_MESSAGE with fixed fields, and its kind is the frame's
 * number: string path, string target, u16 mode, u64 size, u64 modified. Unused fields are empty or
 * 0. */
#pragma once

#include "lib/base/buf.h"

enum file_record_kind {
    FILE_RECORD_ENTRY,    /* describes one file, by its absolute path */
    FILE_RECORD_WATCHING, /* a watch has started */
    /* The changes that a watch reports. The path is relative to the watched folder. */
    FILE_RECORD_CREATED,
    FILE_RECORD_WRITTEN,
    FILE_RECORD_REMOVED,
    FILE_RECORD_RENAMED,
    FILE_RECORD_CHMOD,
    FILE_RECORD_KINDS,
};

/* A changed file's name follows its folder's path, so the two together can exceed PATH_MAX. */
#define FILE_RECORD_PATH_MAX (8 * KIB)

struct file_record {
    enum file_record_kind kind;
    const char *path;   /* any bytes but NUL, so not always UTF-8 */
    const char *target; /* of a symbolic link */
    uint16_t mode;      /* st_mode, with the file's type */
    int64_t size;
    int64_t modified; /* seconds since 1970 */
};

int file_record_put(struct buf *out, const struct file_record *record);
/* Gives the size of the record that starts at BYTES, 0 if it is not all there yet, or -EBADMSG. The
 * strings point into BYTES. */
int file_record_parse(const void *bytes, size_t len, struct file_record *record);
