/* Just enough HTTP/2 to tell a client that speaks nothing else why it is refused. */
#pragma once

#include "lib/base/buf.h"

/* Whether these first bytes are HTTP/2's preface: 1, 0, or -EAGAIN. */
int http2_begins(const char *bytes, size_t len);
/* What a server must send first; some clients wait for it. */
int http2_put_settings(struct buf *out);
/* The number of the first stream that the client opens, 0 if it has not yet, or -EBADMSG. */
int http2_first_stream(const char *bytes, size_t len);
/* Answers STREAM with status 403 and WHY, then sends GOAWAY. WHY is not escaped for JSON. */
int http2_put_refusal(struct buf *out, uint32_t stream, const char *why);
