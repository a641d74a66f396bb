/* The main command's streams: its output goes to the log and to every viewer, and any viewer may
 * type. */
#pragma once

#include "host/state/box.h"
#include "lib/wire/stream.h"

struct audience;
struct viewer;

/* ON_DELIVERED runs whenever the output has ended and every viewer has taken all of it. */
int audience_new(struct event_base *loop, const struct box *box, void (*on_delivered)(void *owner),
                 void *owner, struct audience **audience, struct error *err);
void audience_free(struct audience **audience);
/* Takes the job's streams. */
void audience_connect(struct audience *audience, struct stream *stdio[3]);
bool audience_has_all(const struct audience *audience);
/* Adds one of Cordon's own messages to the log. */
void audience_log(struct audience *audience, const char *text);

/* Takes FDS, which are pipes or sockets. The first viewer, if it STANDS_IN for the command, also
 * passes on the end of its input, and a reader that has gone. NULL on failure. */
struct viewer *audience_admit(struct audience *audience, int fds[3], bool stands_in);
/* True if output that is meant for VIEWER, which may be NULL, has not reached its pipes. */
bool audience_owes(const struct audience *audience, const struct viewer *viewer);
void audience_dismiss(struct audience *audience, struct viewer *viewer);
