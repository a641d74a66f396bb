/* `cordon exec`: running one more command in a running box. */
#include "cli/call.h"
#include "cli/verbs.h"
#include "host/control/console.h"
#include "host/launch/launch.h"
#include "lib/base/say.h"

#include <signal.h>
#include <string.h>

static const struct option_spec options[] = {
    { "env", OPTION_LIST, offsetof(struct job_request, env), "NAME=VALUE", "set a variable" },
    { 0 },
};

static int follow_job(const struct box *box, const struct job_request *job, struct console *console,
                      int *connection, struct error *err)
{
    TRY(console_open(console, err));
    *connection = control_exec(box, job, console->stdio, err);
    TRY(*connection);
    console_hold_signals();
    TRY(console_start(console, job->terminal, err));
    return console_follow(console, *connection, err);
}

static int run_job(const struct box *box, const struct job_request *job, struct error *err)
{
    struct console console;
    AUTO_CLOSE int connection = -1;
    int code = follow_job(box, job, &console, &connection, err);
    /* After a failure, the monitor keeps the console's pipes until the connection closes. */
    if (err->text[0])
        close_fd(&connection);
    console_close(&console);
    TRY(console_check_output(&console, err));
    return control_confirm_exit(connection, code, err);
}

static int execute(char **argv, struct error *err)
{
    AUTO(job_request_free) struct job_request job = { 0 };
    const struct usage usage = {
        .synopsis = "cordon exec [--env NAME=VALUE] BOX [--] COMMAND [ARG...]",
        .summary = "Run one more command in a box that is running.",
        .groups = { { options, &job } },
        .min_operands = 2,
        .max_operands = ANY_NUMBER,
        .command_at = 2,
    };
    AUTO_STRLIST struct strlist operands = { 0 };
    TRY(options_parse(&usage, argv, &operands, err));
    for (size_t i = 0; i < job.env.count; i++)
        if (!strchr(job.env.items[i], '='))
            return fail(err, -EINVAL, "--env takes NAME=VALUE, not '%s'", job.env.items[i]);
    AUTO(state_close) struct state state = STATE_INIT;
    AUTO(box_close) struct box box = BOX_INIT;
    TRY(state_open(&state, err));
    TRY(cli_find_box(&state, &operands, &box, err));
    AUTO_FREE char *folder = start_folder(&box);
    job.folder = folder;
    console_describe(&job);
    if (strlist_add_all(&job.argv, operands.items + 1) < 0 || job.env.failed)
        return fail_memory(err);
    return run_job(&box, &job, err);
}

int verb_exec(char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    struct error err;
    int code = execute(argv, &err);
    if (err.text[0])
        say("%s", err.text);
    return code < 0 ? EXIT_CORDON_FAILED : code;
}
