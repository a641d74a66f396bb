#include "lib/base/say.h"

#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <stdarg.h>
#include <stdio.h>
#include <termios.h>

#define PROGRESS_DELAY_MS 400
#define PROGRESS_INTERVAL_MS 100
#define ERASE_LINE "\r\033[K"

static uint64_t progress_due;
static bool progress_shown;
static say_receiver *receiver;
static void *receiver_context;
static pid_t diverted; /* the process that set `receiver`, which is of no use to a forked child */
static struct buf held;
static pid_t holder;
static bool remembers;
static struct buf remembered = { .limit = 16 * KIB };
static char last_text[16 * KIB];
static int last_code;

void say_divert(say_receiver *receive, void *context)
{
    receiver = receive;
    receiver_context = context;
    diverted = receive ? getpid() : 0;
}

void say_withdraw(void)
{
    if (diverted == getpid())
        receiver(receiver_context, NULL, true);
}

void say_hold(void)
{
    holder = getpid();
}

void say_release(void)
{
    holder = 0;
    fd_write_all(STDERR_FILENO, held.data, held.len);
    buf_free(&held);
}

void say_remember(bool on)
{
    remembers = on;
}

struct buf *say_remembered(void)
{
    return &remembered;
}

void say_again(void)
{
    remembers = false;
    for (char *rest = remembered.data, *line; (line = strsep(&rest, "\n")) && rest;)
        say("earlier: %s", line);
    buf_free(&remembered);
}

/* A terminal that is raw for a box does not return the carriage by itself. */
static bool needs_carriage_return(void)
{
    struct termios modes;
    return tcgetattr(STDERR_FILENO, &modes) == 0 && !(modes.c_oflag & OPOST);
}

__attribute__((format(printf, 4, 0))) static void write_line(const char *start, const char *end,
                                                             enum escape_mode mode,
                                                             const char *format, va_list args)
{
    char text[8 * KIB];
    vsnprintf(text, sizeof text, format, args);
    size_t used = last_code ? strlen(last_text) : 0;
    if (mode == ESCAPE_LINES)
        snprintf(last_text + used, sizeof last_text - used, "%s%s", used ? "\n" : "", text);
    if (remembers && mode == ESCAPE_LINES && !strstr(buf_text(&remembered), text))
        buf_printf(&remembered, "%s\n", text);
    AUTO_BUF struct buf line = { 0 };
    buf_printf(&line, "%scordon: ", start);
    text_escape(&line, text, strlen(text), mode);
    bool is_diverted = diverted == getpid();
    if (buf_add_text(&line, is_diverted ? "" : end) < 0)
        fputs("cordon: out of memory\n", stderr);
    else if (holder == getpid() && mode == ESCAPE_LINES) /* progress is of no use later */
        buf_add(&held, line.data, line.len);
    else if (is_diverted && mode == ESCAPE_LINES)
        receiver(receiver_context, line.data, remembers);
    else if (!is_diverted)
        fd_write_all(STDERR_FILENO, line.data, line.len);
}

void say(const char *format, ...)
{
    int saved = errno;
    progress_end();
    const char *end = needs_carriage_return() ? "\r\n" : "\n";
    va_list args;
    va_start(args, format);
    errno = saved;
    write_line("", end, ESCAPE_LINES, format, args);
    va_end(args);
}

int say_error(const struct error *err, int exit_code)
{
    bool lacks_room = (err->code == -ENOSPC || err->code == -EDQUOT) && !strstr(err->text, "--");
    last_code = error_code(err->code);
    last_text[0] = '\0';
    say("%s%s%s", err->text, err->code == -EMFILE ? "; `ulimit -n` sets the limit" : "",
        lacks_room ? "; `cordon prune --trash` makes room in the state folder" : "");
    return exit_code;
}

const char *say_last(int *code)
{
    *code = last_code;
    return last_text;
}

void progress(const char *format, ...)
{
    uint64_t now = monotonic_milliseconds();
    if (progress_due == 0)
        progress_due = now + PROGRESS_DELAY_MS;
    if (now < progress_due)
        return;
    progress_due = now + PROGRESS_INTERVAL_MS;
    if (!isatty(STDERR_FILENO))
        return;
    va_list args;
    va_start(args, format);
    write_line(ERASE_LINE, "", ESCAPE_LINE, format, args);
    va_end(args);
    progress_shown = true;
}

void progress_end(void)
{
    if (progress_shown && diverted != getpid())
        fd_write_all(STDERR_FILENO, ERASE_LINE, strlen(ERASE_LINE));
    progress_shown = false;
    progress_due = 0;
}
