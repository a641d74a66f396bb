/* Connections to servers that are idle, and can carry another request. */
#pragma once

#include "lib/wire/stream.h"

/* Takes STREAM. Only a request with the same KEY may reuse it. */
void pool_put(const char *key, struct stream *stream);
bool pool_has(const char *key);
/* NULL if there is none. */
struct stream *pool_take(const char *key);
