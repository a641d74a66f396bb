/* A two-way stream of bytes on the event loop, over a descriptor or inside a link.
 *
 * Its owner takes bytes from `input` and adds bytes to `output`; the stream notices both. Whenever
 * there may be something new to do (input, room, an end), on_change runs, always from the loop and
 * never from within a call. So an owner needs one function that does all that it can do now. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

#include <event2/buffer.h>
#include <event2/event.h>

/* What a stream holds, each way, before it pushes back. */
#define STREAM_WINDOW (256 * KIB)

/* Sets *EVENT, which may be NULL, to NULL. */
static inline void free_event(struct event **event)
{
    if (*event)
        event_free(take_ptr(event));
}

struct stream {
    struct evbuffer *input;
    struct evbuffer *output;
    bool input_ended;    /* nothing more will be added to `input` */
    bool cut;            /* the input ended with an error or a reset */
    bool output_refused; /* the other side takes no more; `output` is thrown away */
    bool patient;        /* set by the owner: after release, queued output has no timeout */

    /* The rest is private to the stream's implementations. */
    const struct stream_kind *kind;
    struct event *step;
    void (*on_change)(void *owner);
    void *owner;
    bool finishing;
    bool released;
    bool lingers;
    bool has_changed;
};

enum stream_direction {
    STREAM_READS = 1,
    STREAM_WRITES = 2,
    STREAM_BOTH = 3,
};

/* Takes FD, even when it fails, and makes it non-blocking. For sockets, pipes and terminals. */
struct stream *stream_from_fd(struct event_base *loop, int fd, enum stream_direction direction);

/* Sets the owner. ON_CHANGE then runs once even if nothing has happened. */
void stream_watch(struct stream *stream, void (*on_change)(void *owner), void *owner);
/* Schedules a call of on_change. */
void stream_poke(struct stream *stream);
/* How much more `output` should be given for now. */
size_t stream_room(const struct stream *stream);
/* True once the input has ended and all of it has been taken. */
bool stream_exhausted(const struct stream *stream);
/* Moves exactly LEN bytes, which FROM has. */
int bytes_move(struct evbuffer *from, struct evbuffer *to, size_t len);
/* Moves as much of FROM's input to TO's output as there is room for. */
size_t stream_move(struct stream *from, struct stream *to);
/* Ends the output after what is queued. Input goes on. */
void stream_finish(struct stream *stream);

/* Both release the stream and set *STREAM, which may be NULL, to NULL; what is queued is still
 * sent. After stream_close the other side sees a clean end, and after stream_abort a cut. */
void stream_close(struct stream **stream);
void stream_abort(struct stream **stream);

/* For the implementations: fd_stream.c, link_stream.c and tls_stream.c. */
struct stream_kind {
    /* Moves what can be moved. Gives true when nothing is left to send. */
    bool (*pump)(struct stream *stream);
    void (*destroy)(struct stream *stream);
};

int stream_init(struct stream *stream, const struct stream_kind *kind, struct event_base *loop);
void stream_destroy(struct stream *stream);
/* Schedules a call of `pump`. */
void stream_wake(struct stream *stream);
void stream_end_input(struct stream *stream, bool cut);
void stream_refuse_output(struct stream *stream);
