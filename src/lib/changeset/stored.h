/* Reads and writes the binary files that are kept for a workspace: a format number, then fields. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/file.h"

#define STORED_MAX (1024 * MIB)

/* An empty file, ready for its fields. Each kind of file counts its formats from 1. */
struct buf stored_begin(uint32_t format);
int stored_write(int dir, const char *name, const struct buf *bytes, enum durability how,
                 struct error *err);
/* Gives the file's format, and a reader of its fields, which leads into BYTES. -ENOENT if the file
 * is not there, and -ENOTSUP if its format is past NEWEST. */
int stored_read(int dir, const char *name, uint32_t newest, struct buf *bytes,
                struct reader *fields, struct error *err);
/* Fails unless the fields were all there, and all read. */
int stored_finish(const struct reader *fields, const char *name, struct error *err);
