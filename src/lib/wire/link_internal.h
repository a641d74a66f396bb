/* What link.c and link_stream.c share. */
#pragma once

#include "lib/wire/link.h"

#include <sys/queue.h>

#define LINK_BUCKETS 64
/* Streams wait while this much is queued for the peer. */
#define LINK_QUEUE_BUSY (512 * KIB)

struct link_stream {
    struct stream stream;
    struct link *link; /* NULL once the link has ended */
    uint32_t number;
    size_t may_send;
    size_t may_receive;
    bool finished;
    bool closed_by_peer;
    LIST_ENTRY(link_stream) bucket;
};

struct link {
    struct link_config config;
    struct event_base *loop;
    int fd;
    struct event *readable;
    struct event *writable;
    struct buf received;
    struct evbuffer *queue;
    struct error end; /* its code is 0 while the link lives */
    bool streams_wait;
    uint32_t last_own;
    uint32_t last_peer;
    size_t stream_count;
    size_t closed_count; /* of streams that the peer has closed, and their owners still hold */
    LIST_HEAD(link_bucket, link_stream) buckets[LINK_BUCKETS];
};

/* Queues a frame, or its header alone if PAYLOAD is NULL. A failure ends the link. */
int link_queue(struct link *link, enum frame_kind kind, uint32_t number, const void *payload,
               size_t len);
void link_end(struct link *link, int code, const char *why);

struct link_stream *link_stream_new(struct link *link, uint32_t number);
/* For every frame but MESSAGE and OPEN. */
int link_stream_receive(struct link *link, struct frame *frame);
void link_streams_wake(struct link *link);
void link_streams_cut(struct link *link);
