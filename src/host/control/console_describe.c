/* The terminal that a job is given. The monitor receives the result, and does not link this. */
#include "host/control/console.h"
#include "lib/link/control.h"

void console_describe(struct job_request *request)
{
    request->size = console_size();
    if (console_owns_terminal())
        console_describe_terminal(request, isatty(STDERR_FILENO) ? TERMINAL_ERRORS : 0);
}

void console_describe_terminal(struct job_request *request, unsigned errors)
{
    request->terminal = TERMINAL_INPUT | TERMINAL_OUTPUT | errors;
    const char *type = getenv("TERM"), *colours = getenv("COLORTERM");
    strlist_addf(&request->env, "TERM=%s", type ? type : "xterm");
    if (colours)
        strlist_addf(&request->env, "COLORTERM=%s", colours);
}
