#include "host/control/job.h"

#include "lib/base/options.h"

#include <poll.h>
#include <sodium.h>

int control_exec(const struct box *box, const struct job_request *request, const int stdio[3],
                 struct error *err)
{
    /* As hex, because arguments need not be UTF-8. */
    AUTO_BUF struct buf fields = { 0 };
    AUTO_FREE char *hex =
        buf_put_job_request(&fields, request) < 0 ? NULL : malloc(fields.len * 2 + 1);
    if (!hex)
        return fail_memory(err);
    sodium_bin2hex(hex, fields.len * 2 + 1, (const uint8_t *)fields.data, fields.len);
    return control_open(box, json_pack("{s:s, s:s}", "op", "exec", "job", hex), stdio, 3, err);
}

int control_attach(const struct box *box, const int stdio[3], unsigned *terminal, struct error *err)
{
    AUTO_CLOSE int fd = control_open(box, json_pack("{s:s}", "op", "attach"), stdio, 3, err);
    TRY(fd);
    AUTO_JSON *reply = NULL;
    TRY(control_receive(fd, &reply, err));
    *terminal = (unsigned)json_int_at(reply, "terminal");
    return take_fd(&fd);
}

int control_signal(int connection, int number, struct error *err)
{
    AUTO_JSON *request = json_pack("{s:s, s:i}", "op", "signal", "signal", number);
    return control_send(connection, request, NULL, 0, err);
}

int control_resize(int connection, const struct winsize *size, struct error *err)
{
    AUTO_JSON *request =
        json_pack("{s:s, s:i, s:i}", "op", "resize", "rows", size->ws_row, "columns", size->ws_col);
    return control_send(connection, request, NULL, 0, err);
}

static int exit_code_in(const json_t *reply, struct error *why)
{
    error_set(why, -ECANCELED, "%s", json_text_or_empty(reply, "why"));
    return (int)json_int_at(reply, "exit_code");
}

int control_await_exit(int connection, struct error *why)
{
    AUTO_JSON *reply = NULL;
    return control_receive(connection, &reply, why) < 0 ? EXIT_CORDON_FAILED
                                                        : exit_code_in(reply, why);
}

int control_confirm_exit(int connection, int exit_code, struct error *why)
{
    struct pollfd waited = { .fd = connection, .events = POLLIN };
    AUTO_JSON *reply = NULL;
    if (exit_code != 0 || poll(&waited, 1, 0) <= 0 || control_receive(connection, &reply, NULL) < 0)
        return exit_code;
    return exit_code_in(reply, why);
}

int control_wait(const struct state *state, const struct box *box, struct error *why)
{
    AUTO_JSON *reply = NULL;
    int result = control_call(box, json_pack("{s:s}", "op", "wait"), &reply, why);
    if (result == 0)
        return exit_code_in(reply, why);
    if (result != -ESRCH && result != -EPIPE)
        return result;
    control_await_stop(box);
    AUTO(box_close) struct box stopped = BOX_INIT;
    TRY(box_find(state, box->id, &stopped, why));
    if (stopped.exit_code == NO_EXIT_CODE)
        return fail(why, -ECHILD, "box %s has no exit code: %s", box->name,
                    box->ancestor[0] ? "it has not run, or its monitor was killed"
                                     : "its monitor was killed");
    why->text[0] = '\0';
    return stopped.exit_code;
}
