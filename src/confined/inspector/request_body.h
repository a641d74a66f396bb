/* Checks the headers that say how a request's body is to be read, and decompresses it. */
#pragma once

#include "lib/http/head.h"

/* Fails unless every server would take BODY for JSON in UTF-8, or refuse it. If it is compressed,
 * it is decoded into DECODED, up to that buffer's limit, and *BODY and *LEN then describe that. */
int request_body_decode(const struct http_head *head, const char **body, size_t *len,
                        struct buf *decoded, struct error *err);
