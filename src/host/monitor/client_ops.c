/* What a client may ask of the monitor. */
#include "host/monitor/client.h"
#include "host/monitor/viewers.h"
#include "host/vault/vault.h"
#include "lib/base/options.h"
#include "lib/base/text.h"

#include <signal.h>
#include <sodium.h>

static void on_job_ended(void *owner, int exit_code, const char *why)
{
    struct client *client = owner;
    const struct monitor *monitor = client->monitor;
    client->job = 0;
    /* The command was killed because Cordon ended the box, for example at a limit. */
    if (exit_code == EXIT_KILLED && monitor->why.text[0])
        client_report_exit(client, monitor->exit_code, monitor->why.text);
    else
        client_report_exit(client, exit_code, why);
}

static int start_job(struct client *client, const struct job_request *job, struct error *err)
{
    struct monitor *monitor = client->monitor;
    if (job->env.count > 0)
        TRY(vault_refuse_leak(monitor->context.state, &job->env, err));
    TRY(audit_record(monitor->context.audit, "exec", SOURCE_HOST,
                     json_pack("{s:o}", "command", json_lossy(job->argv.items[0])), err));
    struct stream *stdio[3] = { 0 };
    int id =
        job_start(monitor, job, &(struct job_watcher){ NULL, on_job_ended, client }, stdio, err);
    TRY(id);
    client->job = (uint32_t)id;
    return client_streams_join(client, stdio) < 0 ? fail_memory(err) : 0;
}

static int op_exec(struct client *client, const json_t *request, json_t **reply, struct error *err)
{
    const char *hex = json_text_at(request, "job");
    size_t len = hex ? strlen(hex) / 2 : 0;
    AUTO_FREE uint8_t *fields = malloc(len + 1);
    if (!fields)
        return fail_memory(err);
    struct reader reader = reader_of(fields, len);
    AUTO(job_request_free) struct job_request job = { 0 };
    if (!hex || sodium_hex2bin(fields, len, hex, len * 2, NULL, NULL, NULL) < 0 ||
        reader_job_request(&reader, &job) < 0 || client->fds[2] < 0 || client->job ||
        client->delivery)
        return fail(err, -EINVAL, "the request to run a command is malformed");
    return start_job(client, &job, err);
}

static int op_attach(struct client *client, const json_t *request, json_t **reply,
                     struct error *err)
{
    struct monitor *monitor = client->monitor;
    struct viewer *viewer = client->job ? NULL : viewers_add(monitor->viewers, client->fds, false);
    if (!viewer)
        return fail(err, -EBUSY, "too many are attached to this box; detach one first");
    client->viewer = viewer;
    client->job = MAIN_JOB;
    client->awaits_end = true;
    *reply = json_pack("{s:i}", "terminal", (int)monitor->run->command.terminal);
    return 0;
}

static int op_signal(struct client *client, const json_t *request, json_t **reply,
                     struct error *err)
{
    job_signal(client->monitor, client->job, (int)json_int_at(request, "signal"));
    return 0;
}

static int op_resize(struct client *client, const json_t *request, json_t **reply,
                     struct error *err)
{
    const struct winsize size = { .ws_row = (uint16_t)json_int_at(request, "rows"),
                                  .ws_col = (uint16_t)json_int_at(request, "columns") };
    job_resize(client->monitor, client->job, &size);
    return 0;
}

static int op_wait(struct client *client, const json_t *request, json_t **reply, struct error *err)
{
    client->awaits_end = true;
    return 0;
}

static int op_stop(struct client *client, const json_t *request, json_t **reply, struct error *err)
{
    monitor_end(client->monitor, NO_EXIT_CODE, NULL, SIGTERM,
                (unsigned)json_int_at(request, "grace_ms"));
    return 0;
}

static int op_stop_at(struct client *client, const json_t *request, json_t **reply,
                      struct error *err)
{
    struct monitor *monitor = client->monitor;
    if (monitor->exit_code != NO_EXIT_CODE)
        return fail(err, -ESRCH, "box %s is already stopping", monitor->context.box->name);
    monitor->run->stop_at = json_int_at(request, "time");
    return 0;
}

static int op_publish(struct client *client, const json_t *request, json_t **reply,
                      struct error *err)
{
    return ports_publish(client->monitor, request, reply, err);
}

static void reply_with_error(struct client *client, const struct error *err)
{
    client_reply(client,
                 json_pack("{s:o, s:i}", "error", json_lossy(err->text), "code", err->code));
}

void client_on_mirrored(struct client *client, bool has_caught_up)
{
    struct error err = { -ETIME, "the box does not send its changes; stop it to see what it sent" };
    client->awaits_mirror = false;
    if (!has_caught_up || (!client->holds_pause && pause_begin(client->monitor, &err) < 0)) {
        reply_with_error(client, &err);
        return;
    }
    client->holds_pause = true;
    client_reply(client, json_object());
}

/* Whoever pauses a box is about to read its files, so the mirror must first catch up. */
static int op_pause(struct client *client, const json_t *request, json_t **reply, struct error *err)
{
    struct monitor *monitor = client->monitor;
    client->awaits_mirror = monitor->mirror && monitor->pause.holders == 0;
    if (client->awaits_mirror)
        mirror_ask(monitor->mirror);
    else
        client_on_mirrored(client, true);
    return 0;
}

static const struct operation {
    const char *name;
    int (*run)(struct client *client, const json_t *request, json_t **reply, struct error *err);
    int (*run_on_approvals)(struct approvals *approvals, const json_t *request, json_t **reply,
                            struct error *err);
    bool is_silent; /* it gets no reply, or a later one, unless it fails */
} operations[] = {
    { "exec", op_exec, .is_silent = true },     { "attach", op_attach },
    { "signal", op_signal, .is_silent = true }, { "resize", op_resize, .is_silent = true },
    { "wait", op_wait, .is_silent = true },     { "stop", op_stop },
    { "pause", op_pause, .is_silent = true },   { "pending", NULL, approvals_op_pending },
    { "approve", NULL, approvals_op_approve },  { "reject", NULL, approvals_op_reject },
    { "revoke", NULL, approvals_op_revoke },    { "stop_at", op_stop_at },
    { "allow", NULL, approvals_op_allow },      { "publish", op_publish },
};

static int perform(struct client *client, const json_t *request, struct error *err)
{
    const char *name = json_text_or_empty(request, "op");
    for (const struct operation *op = operations; op < operations + COUNT(operations); op++) {
        if (!text_equal(op->name, name))
            continue;
        AUTO_JSON *reply = NULL;
        TRY(op->run ? op->run(client, request, &reply, err)
                    : op->run_on_approvals(client->monitor->approvals, request, &reply, err));
        if (!op->is_silent)
            client_reply(client, reply ? take_ptr(&reply) : json_object());
        return 0;
    }
    return fail(err, -ENOTSUP,
                "this box was started by an older Cordon; stop it and start it again");
}

void client_handle(struct client *client, const json_t *request)
{
    struct error err;
    if (perform(client, request, &err) < 0)
        reply_with_error(client, &err);
}

void client_release(struct client *client)
{
    struct monitor *monitor = client->monitor;
    if (client->holds_pause)
        pause_end(monitor);
    if (client->viewer && monitor->viewers)
        viewers_remove(monitor->viewers, client->viewer);
    if (client->job && client->job != MAIN_JOB) {
        job_forget(monitor, client->job);
        job_signal(monitor, client->job, SIGHUP);
    }
    client_streams_forget(client);
}
