/* Buffers for keys and secrets: guarded, kept out of swap and core dumps, and wiped when freed. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

#define AUTO_LOCKED AUTO(locked_free)

/* Gives an empty BUF room for exactly LIMIT bytes, so that its data never moves. Use it like any
 * other buffer, but never call buf_free or buf_take on it. */
int locked_alloc(struct buf *buf, size_t limit, struct error *err);
void locked_free(struct buf *buf);
/* Makes BUF a locked buffer that holds these bytes and no more. */
int locked_copy(struct buf *buf, const void *bytes, size_t len, struct error *err);
