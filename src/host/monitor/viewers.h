/* The main command's streams: its output goes to the log and to every viewer, and any viewer may
 * type. */
#pragma once

#include "host/state/box.h"
#include "lib/wire/stream.h"

struct viewers;
struct viewer;

/* ON_DELIVERED runs whenever the output has ended and every viewer has taken all of it. */
int viewers_new(struct event_base *loop, const struct box *box, void (*on_delivered)(void *owner),
                void *owner, struct viewers **viewers, struct error *err);
void viewers_free(struct viewers **viewers);
/* Takes the job's streams. TERMINAL is its TERMINAL_ bits. */
void viewers_connect(struct viewers *viewers, struct stream *stdio[3], unsigned terminal);
/* A say_receiver. Shows the message to the viewers; under a program that draws the screen, only by
 * a bell and the title. */
void viewers_notify(void *viewers, const char *line, bool is_news);
bool viewers_have_all(const struct viewers *viewers);
/* Adds one of Cordon's own messages to the log. */
void viewers_log(struct viewers *viewers, const char *text);

/* Takes FDS, which are pipes or sockets. The viewer that IS_FOREGROUND is `cordon run` itself: when
 * its input ends or its reader goes, the command sees that too. NULL on failure. */
struct viewer *viewers_add(struct viewers *viewers, int fds[3], bool is_foreground);
/* True if output that is meant for VIEWER, which may be NULL, has not reached its pipes. */
bool viewers_owe(const struct viewers *viewers, const struct viewer *viewer);
void viewers_remove(struct viewers *viewers, struct viewer *viewer);
