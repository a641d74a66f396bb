/* A link on the event loop: typed messages and numbered streams over one descriptor. The peer is
 * never trusted. Whatever breaks the protocol or a limit ends the link, and cuts its streams. */
#pragma once

#include "lib/link/frame.h"
#include "lib/wire/stream.h"

struct link;

#define IN_ANY_STATE (~0U)

/* One row of the table of what the peer may send; it sets one of the two functions, and the table
 * ends with { 0 }. A function reads its fields and checks reader_finish before it acts. A negative
 * result ends the link. The fields are valid only during the call. */
struct link_handler {
    uint32_t type;
    unsigned states; /* the bits of *link_config.state in which this is allowed */
    int (*on_message)(void *owner, struct reader *fields);
    /* Keep the stream with take_ptr; otherwise it is aborted. */
    int (*on_stream)(void *owner, struct stream **stream, struct reader *fields);
};

struct link_config {
    const struct link_handler *handlers;
    const unsigned *state; /* NULL if there are no states */
    /* Runs once, from the loop. WHY's code is -EPIPE if the peer simply went away. */
    void (*on_end)(void *owner, const struct error *why);
    void *owner;
    size_t max_streams; /* past this, the peer's new streams are cut and link_open gives NULL */
    bool leads;         /* true on exactly one side, so that their streams' numbers differ */
};

/* Takes FD, even when it fails. The process must ignore SIGPIPE. */
struct link *link_new(struct event_base *loop, int fd, const struct link_config *config);
/* Cuts the streams, which their owners still release. Not from within a handler; from on_end is
 * fine. Sets *LINK, which may be NULL, to NULL. */
void link_free(struct link **link);

/* FIELDS may be NULL. These fail if FIELDS has failed or is larger than a frame. */
int link_send(struct link *link, uint32_t type, const struct buf *fields);
struct stream *link_open(struct link *link, uint32_t type, const struct buf *fields);
/* Blocks until the queue has been written. For a final message before the process exits. */
void link_flush(struct link *link);
