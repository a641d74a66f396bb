/* Reads AWS's binary event stream (application/vnd.amazon.eventstream), which Bedrock sends. */
#pragma once

#include "confined/inspector/base64.h"
#include "confined/inspector/reply_usage.h"

/* Starts as { 0 }. */
struct aws_stream {
    uint8_t head[1024]; /* a message's prelude and headers. Bedrock's are about 100 bytes */
    size_t head_len;
    size_t left; /* of its payload and checksum; 0 while the head is being read */
    bool is_broken;

    /* A "chunk" event has the model's own event in it, in Base64. */
    bool is_chunk;
    struct scanner wrapper;
    struct base64 base64;
};

/* Takes the next piece of the stream. Fails only when memory runs out. */
int aws_stream_read(struct aws_stream *stream, struct meter *meter, const char *bytes, size_t len);
