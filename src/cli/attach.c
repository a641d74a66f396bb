#include "cli/find_box.h"
#include "cli/verbs.h"
#include "host/control/console.h"
#include "lib/base/options.h"
#include "lib/base/say.h"
#include "lib/link/control.h"

#include <signal.h>

/* A full-screen program redraws only when its size changes. */
static void force_redraw(int connection)
{
    struct winsize size = console_size(), other = size;
    other.ws_col++;
    control_resize(connection, &other, NULL);
    control_resize(connection, &size, NULL);
}

static int follow_box(const struct box *box, struct console *console, struct error *err)
{
    TRY(console_open(console, err));
    unsigned terminal;
    /* The monitor lets go of the pipes, which the console waits for, when this closes. */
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

static int attach(const struct box *box, struct error *err)
{
    struct console console;
    int code = follow_box(box, &console, err);
    console_close(&console);
    return console_check_output(&console, err) < 0 ? EXIT_CORDON_FAILED : code;
}

int verb_attach(char **argv)
{
    const struct usage usage = {
        .synopsis = "cordon attach [BOX]",
        .summary = "Join the main command of a running box. On a terminal, Ctrl-P then Ctrl-Q "
                   "detaches.",
        .max_operands = 1,
    };
    AUTO_STRLIST struct strlist operands = { 0 };
    AUTO(state_close) struct state state = STATE_INIT;
    AUTO(box_close) struct box box = BOX_INIT;
    struct error err;
    if (options_parse(&usage, argv, &operands, &err) < 0)
        return say_error(&err, EXIT_USAGE);
    signal(SIGPIPE, SIG_IGN);
    if (state_open(&state, &err) < 0 || cli_find_box(&state, &operands, &box, &err) < 0)
        return say_error(&err, EXIT_REFUSED);
    int code = attach(&box, &err);
    if (err.text[0])
        say("%s", err.text);
    return code < 0 ? EXIT_REFUSED : code;
}
