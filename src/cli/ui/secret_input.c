#include "cli/ui/secret_input.h"

#include "host/vault/locked.h"
#include "host/vault/secret_text.h"
#include "lib/base/fd.h"

#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>

/* The kernel drops whatever is typed past this, silently. */
#define TERMINAL_LINE_MAX 4095

static struct termios usual_modes;

/* Unread input goes too, so that the rest of a paste does not reach the shell. */
static void restore_terminal(void)
{
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual_modes);
}

static void restore_and_die(int number)
{
    restore_terminal();
    raise(number);
}

static int hide_typing(void)
{
    static const int fatal[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
    const struct sigaction action = { .sa_handler = restore_and_die, .sa_flags = SA_RESETHAND };
    if (tcgetattr(STDIN_FILENO, &usual_modes) < 0)
        return last_errno();
    for (size_t i = 0; i < COUNT(fatal); i++)
        sigaction(fatal[i], &action, NULL);
    struct termios hidden = usual_modes;
    hidden.c_lflag = (hidden.c_lflag | ICANON | ECHONL) & ~(tcflag_t)ECHO;
    /* A shell that takes the terminal back turns the echo on again. */
    hidden.c_cc[VSUSP] = _POSIX_VDISABLE;
    return tcsetattr(STDIN_FILENO, TCSANOW, &hidden) < 0 ? last_errno() : 0;
}

/* More than one line only if more is waiting already, as after a paste. */
static int read_typed(struct buf *value)
{
    int waiting = 0;
    do {
        ssize_t got = read(STDIN_FILENO, value->data + value->len, value->limit - value->len);
        if (got <= 0)
            return got < 0 ? last_errno() : 0;
        buf_commit(value, (size_t)got);
    } while (ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0);
    return 0;
}

static int ask(const char *name, struct buf *value, struct error *err)
{
    int result = hide_typing();
    if (result < 0)
        return fail(err, result, "cannot turn off the terminal's echo: %m");
    fprintf(stderr, "Value of %s (not shown): ", name);
    result = read_typed(value);
    restore_terminal();
    if (result < 0)
        return fail(err, result, "cannot read from the terminal: %m");
    if (value->len >= TERMINAL_LINE_MAX)
        return fail(err, -EINVAL,
                    "the value is too long for a terminal; use `cordon secret set %s < FILE`",
                    name);
    return 0;
}

int secret_input_read(const char *name, struct buf *value, struct error *err)
{
    TRY(locked_alloc(value, SECRET_INPUT_MAX, err));
    if (isatty(STDIN_FILENO)) {
        TRY(ask(name, value, err));
    } else {
        int result = fd_read_all(STDIN_FILENO, value);
        if (result < 0 && !value->failed)
            return fail(err, result, "cannot read standard input: %m");
    }
    if (secret_text_clean(value, err) < 0)
        return fail_within(err, "'%s' was not set from standard input", name);
    return 0;
}
