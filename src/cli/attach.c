/* `cordon attach`: joining the main command of a running box. */
#include "cli/call.h"
#include "cli/run.h"
#include "cli/verbs.h"
#include "host/control/console.h"
#include "lib/base/say.h"
#include "lib/link/control.h"

#include <signal.h>

#define REDRAW_US 250000

/* A full-screen program redraws only when its size changes, and needs a moment to see each size. */
static void force_redraw(int connection)
{
    struct winsize size = console_size(), other = size;
    other.ws_col--;
    control_resize(connection, &other, NULL);
    usleep(REDRAW_US);
    control_resize(connection, &size, NULL);
}

static int follow_box(const struct box *box, struct console *console, struct error *err)
{
    TRY(console_open(console, err));
    unsigned terminal;
    /* Closing this makes the monitor close its pipes, which console_close waits for. */
    AUTO_CLOSE int connection = control_attach(box, console->stdio, &terminal, err);
    TRY(connection);
    if (isatty(STDERR_FILENO) && (terminal & TERMINAL_OUTPUT))
        say("attached to %s; Ctrl-P then Ctrl-Q detaches", box->name);
    console->can_detach = true;
    console_hold_signals();
    TRY(console_start(console, terminal, err));
    if (console->guard > 0)
        force_redraw(connection);
    return console_follow(console, connection, err);
}

void cli_say_detached(const struct box *box)
{
    say("detached; the box goes on running, and `cordon attach %s` joins it again", box->name);
}

static int attach(struct call *call, struct error *err)
{
    struct console console;
    int code = follow_box(&call->box, &console, err);
    console_close(&console);
    if (console_check_output(&console, err) < 0)
        code = EXIT_CORDON_FAILED;
    if (err->code == -EINTR)
        cli_say_detached(&call->box);
    else if (err->text[0])
        say("%s", err->text);
    return code < 0 ? EXIT_REFUSED : code;
}

int verb_attach(char **argv)
{
    struct call call = { attach, NEEDS_BOX };
    const struct usage usage = {
        .synopsis = "cordon attach [BOX]",
        .summary = "Join the main command of a running box. On a terminal, Ctrl-P then Ctrl-Q "
                   "detaches.",
        .max_operands = 1,
    };
    signal(SIGPIPE, SIG_IGN);
    return call_perform(&call, &usage, argv);
}
