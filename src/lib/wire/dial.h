/* Joins a stream to a server that may be at any one of a few addresses. */
#pragma once

#include "lib/wire/stream.h"

#include <netinet/in.h>

#define DIAL_ADDRESSES_MAX 3

union dial_address {
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct dial_plan {
    union dial_address addresses[DIAL_ADDRESSES_MAX]; /* tried in order */
    size_t count;
    bool confirms; /* the stream gets a zero byte once a server has accepted */
};

/* Takes STREAM, and cuts it if no server accepts. */
void dial_and_relay(struct stream *stream, const struct dial_plan *plan);
