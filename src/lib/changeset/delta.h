/* A file as its differences from an older one. Git rewrites its whole index for each commit, and a
 * checkpoint should cost only what has changed. A delta is a series of steps, each a blob of new
 * bytes, and then a u32 offset and a u32 length in the older file. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/reader.h"

/* Both files are held in memory. */
#define DELTA_FILE_MAX (64 * MIB)

/* Appends the steps that make NEW from OLD. -EMSGSIZE if they pass OUT's limit. */
int delta_make(const struct buf *old, const struct buf *new, struct buf *out);
/* Appends what the rest of STEPS makes from OLD. */
int delta_apply(const struct buf *old, struct reader *steps, struct buf *out);
