/* Carries a command's output to the monitor. It is not a plain relay, because a process that the
 * command left in the background may hold the pipe open for ever. */
#pragma once

#include "lib/wire/stream.h"

struct outlet;

/* Takes FD and SINK, even when it fails. With no SINK, what is read is thrown away. */
struct outlet *outlet_new(struct event_base *loop, int fd, struct stream *sink);
/* The command has ended: delivers what it wrote, and ends the sink. Gives OUTLET, which may be
 * NULL, up. Later output is thrown away, so that a process in the background is not killed for
 * writing. */
void outlet_wind_down(struct outlet *outlet);
