/* Carries a command's output to the monitor. It is not a plain relay, because a process that the
 * command left in the background may hold the pipe open for ever. */
#pragma once

#include "lib/wire/stream.h"

struct command_output;

/* Takes FD and SINK, even when it fails. With no SINK, what is read is thrown away. */
struct command_output *command_output_new(struct event_base *loop, int fd, struct stream *sink);
/* Adds words of Cordon's own. OUTPUT may be NULL. */
void command_output_say(struct command_output *output, const char *text);
/* Call when the command has ended. Takes OUTPUT, which may be NULL, delivers what the command
 * wrote, and ends the sink. Later output is discarded, so that a background process is not killed
 * for writing. */
void command_output_finish(struct command_output *output);
