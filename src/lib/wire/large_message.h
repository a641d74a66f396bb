/* A message too large for a frame, sent as the whole content of a stream. */
#pragma once

#include "lib/wire/link.h"

int large_message_send(struct link *link, uint32_t type, const struct buf *content);
/* Takes STREAM. ON_MESSAGE runs once, with NULL if the stream was cut or held more than LIMIT. */
int large_message_receive(struct stream *stream, size_t limit,
                          void (*on_message)(void *owner, struct reader *content), void *owner);
