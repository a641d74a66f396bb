/* A message too large for a frame, sent as the whole content of a stream. */
#pragma once

#include "lib/wire/link.h"

int parcel_send(struct link *link, uint32_t type, const struct buf *content);
/* Takes STREAM. ON_PARCEL runs once, with NULL if the stream was cut or held more than LIMIT. */
int parcel_receive(struct stream *stream, size_t limit,
                   void (*on_parcel)(void *owner, struct reader *content), void *owner);
