/* Cordon's own messages, on standard error. All text is escaped, so a name or a reason that
 * came from a box cannot drive the terminal. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

#include <stdbool.h>

/* "cordon: TEXT". Newlines pass: put a box's text through text_escape if it must keep to a line. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Prints the error, and returns EXIT_CODE. */
int say_error(const struct error *err, int exit_code);
/* The messages from the last error on, and its code. With no error: the last message, and 0. */
const char *say_last(int *code);

/* A full-screen program may cover messages. While this is on, they are kept for say_again. */
void say_remember(bool on);
void say_again(void);
/* The kept lines, so that the caller can carry them across an exec. */
struct buf *say_remembered(void);

/* LINE is escaped, and has no line end. It is NULL for say_withdraw. IS_NEWS is false while
 * say_remember is off, as it is for advice that follows a message. */
typedef void say_receiver(void *context, const char *line, bool is_news);
/* For a process that must not wait for whoever reads standard error. Until the next call, messages
 * go to RECEIVE. NULL is standard error again. */
void say_divert(say_receiver *receive, void *context);
/* Tells the receiver that no message so far needs the user's attention any more. */
void say_withdraw(void);
/* As say_divert, if no message may be lost: messages are kept until say_release writes them. */
void say_hold(void);
void say_release(void);

/* One line that is rewritten in place, on a terminal only, and only once work has taken a while. */
void progress(const char *format, ...) __attribute__((format(printf, 1, 2)));
void progress_end(void);

/* True on a terminal, unless NO_COLOR or TERM=dumb says otherwise. */
bool wants_colour(int fd);
