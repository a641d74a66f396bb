/* From a launched box to its main command. The command is sent only once the gate has its
 * certificate, and init's self-check is on record. */
#include "host/monitor/internal.h"
#include "host/monitor/viewers.h"
#include "lib/base/options.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/wire/large_message.h"

#include <signal.h>
#include <sys/param.h>

#define BOOT_ID_MAX 64
#define DIAGNOSTICS_KEPT 600
#define PANIC "Kernel panic - not syncing"

/* Named after the probes of `cordon verify`. In the record, true means that the box is contained.
 */
static const char *const check_names[CHECK_COUNT] = {
    [CHECK_ONLY_LOOPBACK] = "net.nic",
    [CHECK_HOST_FILE_UNSEEN] = "fs.host",
    [CHECK_UNPRIVILEGED] = "caps.none",
    [CHECK_CANNOT_MOUNT] = "caps.privileged",
};

static void give_up(struct monitor *monitor, const struct error *why)
{
    monitor->context.stop_for(&monitor->context, why);
}

static void send_ports(struct monitor *monitor)
{
    const struct network_policy *network = &monitor->context.policy->network;
    AUTO_BUF struct buf fields = { 0 };
    buf_put_u32(&fields, (uint32_t)network->rule_count);
    for (size_t i = 0; i < network->rule_count; i++)
        buf_put_u16(&fields, network->rules[i].port ?: HTTPS_PORT);
    link_send(monitor->link, CONTROL_PORTS, &fields);
}

/* Variables, arguments and queries may hold secrets that are not in the vault. */
static json_t *policy_for_record(const struct policy *policy)
{
    AUTO_JSON *json = policy_to_shown_json(policy);
    json_t *variables = json_object_get(json_object_get(json, "env"), "set");
    for (size_t i = 0; i < policy->env_set.keys.count; i++)
        if (json_object_set_new(variables, policy->env_set.keys.items[i], json_string("...")) < 0)
            return NULL;
    for (size_t i = 0; i < policy->mcp_entry_count; i++) {
        const char *url = policy->mcp_entries[i].url;
        json_t *entry = json_object_get(json_object_get(json, "mcp"), policy->mcp_entries[i].name);
        json_object_del(entry, "command");
        if (url && json_object_set_new(entry, "url", json_stringn(url, strcspn(url, "?"))) < 0)
            return NULL;
    }
    json_object_del(json, "command");
    json_object_del(json, "agent");
    return json_pack("{s:O}", "policy", json);
}

void boot_policy_changed(struct monitor_context *context)
{
    struct monitor *monitor = (struct monitor *)context;
    struct error err;
    if (monitor->phase != PHASE_RUNNING ||
        !monitor_record(monitor, "policy", SOURCE_HOST, policy_for_record(context->policy)))
        return;
    egress_policy_changed(monitor->egress);
    send_ports(monitor);
    if (monitor->run->cgroup.folder >= 0 &&
        cgroup_set_memory(&monitor->run->cgroup, context->policy->limits.memory, &err) < 0)
        give_up(monitor, &err);
}

static void on_gate_ready(void *owner, const void *ca, size_t ca_len)
{
    struct monitor *monitor = owner;
    if (monitor->phase != PHASE_BOOTING)
        return;
    const struct policy *policy = monitor->context.policy;
    AUTO_BUF struct buf setup = { .limit = CONTROL_LARGE_MESSAGE_MAX };
    AUTO_FREE char *canary = text_format("%s/" BOXES_FOLDER "/%s/" RUN_LOCK,
                                         monitor->context.state->path, monitor->context.box->id);
    buf_put_string(&setup, canary);
    buf_put_u32(&setup, (uint32_t)policy->network.service_count);
    for (size_t i = 0; i < policy->network.service_count; i++)
        buf_put_u16(&setup, policy->network.services[i].box_port);
    int result = canary ? trust_files_put(monitor->run, ca, ca_len, &setup) : -ENOMEM;
    send_ports(monitor);
    if (result == 0)
        result = buf_put_u8(&setup, policy->limits.disk != UNLIMITED);
    if (result == 0)
        result = large_message_send(monitor->link, CONTROL_SETUP, &setup);
    monitor->phase = PHASE_SETTING_UP;
    struct error err;
    if (result < 0 && fail(&err, result, "cannot send the box its set-up: %m"))
        give_up(monitor, &err);
}

static int judge_self_check(struct monitor *monitor, uint32_t passed, const char *boot_id,
                            struct error *err)
{
    AUTO_JSON *checks = json_object();
    for (int check = 0; check < CHECK_COUNT; check++)
        if (json_object_set_new(checks, check_names[check], json_boolean(passed & 1U << check)) < 0)
            return fail_memory(err);
    AUTO_BUF struct buf own = { 0 };
    bool differs =
        file_read(AT_FDCWD, BOOT_ID_PATH, &own) == 0 && !text_equal(buf_text(&own), boot_id);
    if (!monitor->run->shares_kernel &&
        json_object_set_new(checks, "kernel.shared-host", json_boolean(differs)) < 0)
        return fail_memory(err);
    TRY(audit_record(monitor->context.audit, "selfcheck", SOURCE_BOX,
                     json_pack("{s:O}", "checks", checks), err));
    const char *name;
    const json_t *verdict;
    json_object_foreach(checks, name, verdict)
        if (!json_is_true(verdict))
            return fail(err, -EPERM,
                        "the box failed its self-check %s, so the command was not run; `cordon "
                        "verify` shows what is open",
                        name);
    return 0;
}

static void on_command_started(void *owner)
{
    struct monitor *monitor = owner;
    struct error err;
    if (ports_start(monitor, &err) < 0 || clients_start(monitor, &err) < 0)
        give_up(monitor, &err);
    else
        report_start(monitor);
}

static void on_command_ended(void *owner, int exit_code, const char *why)
{
    struct monitor *monitor = owner;
    monitor->command_ended = true;
    bool never_ran = why && exit_code != EXIT_BAD_SYSTEM_CALL;
    if (never_ran || monitor->exit_code == NO_EXIT_CODE)
        monitor_end(monitor, exit_code, why, 0, never_ran ? 0 : NO_DEADLINE);
    monitor_end_if_delivered(monitor);
}

static int start_command(struct monitor *monitor, struct error *err)
{
    const struct handoff *run = monitor->run;
    /* The box can fill standard error, and a monitor that waits there enforces no limit. */
    if (!run->in_background || (run->command.terminal & TERMINAL_OUTPUT))
        say_divert(viewers_notify, monitor->viewers);
    if (!run->in_background)
        TRY(foreground_start(monitor, err));
    const struct job_watcher watcher = { on_command_started, on_command_ended, monitor };
    struct stream *stdio[3] = { 0 };
    TRY(job_start(monitor, &run->command, &watcher, stdio, err));
    viewers_connect(monitor->viewers, stdio, run->command.terminal);
    monitor->has_started = true;
    return 0;
}

static int on_init_ready(void *owner, struct reader *fields)
{
    struct monitor *monitor = owner;
    uint32_t passed = reader_u32(fields);
    const char *boot_id = reader_string(fields, BOOT_ID_MAX);
    TRY(reader_finish(fields));
    monitor->phase = PHASE_RUNNING;
    struct error err;
    if (monitor->exit_code == NO_EXIT_CODE &&
        (judge_self_check(monitor, passed, boot_id, &err) < 0 || start_command(monitor, &err) < 0))
        give_up(monitor, &err);
    return 0;
}

static int on_request(void *owner, struct stream **stream, struct reader *fields)
{
    TRY(reader_finish(fields));
    approvals_serve(((struct monitor *)owner)->approvals, take_ptr(stream));
    return 0;
}

static int on_out_of_memory(void *owner, struct reader *fields)
{
    struct monitor *monitor = owner;
    TRY(monitor->run->is_machine ? reader_finish(fields) : -EBADMSG);
    if (monitor->exit_code == NO_EXIT_CODE &&
        monitor_record(monitor, "limit", SOURCE_BOX, json_pack("{s:s}", "limit", "memory")))
        monitor_end(monitor, EXIT_KILLED, "the box reached its memory limit; --memory sets it",
                    SIGKILL, LAST_OUTPUT_MS);
    return 0;
}

const struct link_handler from_init[] = {
    { CONTROL_OUT_OF_MEMORY, PHASE_RUNNING, on_out_of_memory },
    { CONTROL_DISK_USE, PHASE_RUNNING, watchdog_on_disk_use },
    { CONTROL_READY, PHASE_SETTING_UP, on_init_ready },
    { CONTROL_STARTED, PHASE_RUNNING, jobs_on_started },
    { CONTROL_NOT_STARTED, PHASE_RUNNING, jobs_on_not_started },
    { CONTROL_EXITED, PHASE_RUNNING, jobs_on_exited },
    { CONTROL_SERVICE, PHASE_RUNNING, NULL, ports_on_service },
    { CONTROL_REQUEST, PHASE_RUNNING, NULL, on_request },
    { 0 },
};

static void on_init_gone(void *owner, const struct error *why)
{
    struct monitor *monitor = owner;
    struct error said;
    monitor->is_init_gone = true;
    error_set(&said, why->code, "the box's init or engine failed: %s", why->text);
    monitor_end(monitor, EXIT_CORDON_FAILED, said.text, 0, 0);
}

/* A panic gives its reason first, and then a backtrace that would push that out of sight. */
static void keep_last_words(void *owner)
{
    struct evbuffer *words = ((struct monitor *)owner)->diagnostics->input;
    size_t len = evbuffer_get_length(words);
    ev_ssize_t panic = evbuffer_search(words, PANIC, strlen(PANIC), NULL).pos;
    char kept[DIAGNOSTICS_KEPT];
    evbuffer_drain(words, panic >= 0 ? (size_t)panic : len - MIN(len, sizeof kept));
    if (evbuffer_get_length(words) > sizeof kept && evbuffer_remove(words, kept, sizeof kept) > 0) {
        evbuffer_drain(words, len);
        evbuffer_add(words, kept, sizeof kept);
    }
}

static int connect_to_init(struct monitor *monitor, struct error *err)
{
    struct event_base *loop = monitor->context.loop;
    const struct link_config config = {
        from_init, &monitor->phase, on_init_gone, monitor, CONTROL_STREAMS_MAX, .leads = true,
    };
    monitor->link = link_new(loop, take_fd(&monitor->run->init.link), &config);
    monitor->diagnostics = stream_from_fd(loop, take_fd(&monitor->run->diagnostics), STREAM_READS);
    if (!monitor->link || !monitor->diagnostics)
        return fail_memory(err);
    stream_watch(monitor->diagnostics, keep_last_words, monitor);
    return mirror_start(monitor, err);
}

int boot_begin(struct monitor *monitor, struct error *err)
{
    struct monitor_context *context = &monitor->context;
    struct handoff *run = monitor->run;
    TRY(audit_open(context->state, context->box, &context->audit, err));
    TRY(audit_record(context->audit, "start", SOURCE_HOST, take_ptr(&run->start_record), err));
    if (run->failure.code < 0)
        return fail(err, run->failure.code, "%s", run->failure.text);
    TRY(approvals_start(context, run->stored_policy, run->traffic, &monitor->approvals, err));
    const struct egress_config egress = { context, monitor->approvals, on_gate_ready, monitor,
                                          run->ca };
    TRY(egress_start(&egress, &run->gate.link, &run->exchanges, &monitor->egress, err));
    TRY(audit_record(context->audit, "policy", SOURCE_HOST, policy_for_record(context->policy),
                     err));
    TRY(ports_open(monitor, err));
    TRY(connect_to_init(monitor, err));
    TRY(viewers_new(context->loop, context->box, monitor_end_if_delivered, monitor,
                    &monitor->viewers, err));
    return watchdog_start(monitor, err);
}
