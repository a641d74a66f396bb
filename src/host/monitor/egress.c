/* The links to the gate, the broker and the inspector, and starting and stopping the last two. */
#include "host/monitor/egress_internal.h"
#include "lib/base/fd.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"
#include "lib/wire/large_message.h"

#include <sys/socket.h>

#define CA_MAX (4 * KIB)

static void worker_process_failed(struct worker_process *worker, const char *why)
{
    struct monitor_context *context = worker->egress->config.context;
    if (worker->state == ENDED)
        return;
    worker->state = ENDED;
    AUTO_BUF struct buf safe = { 0 };
    struct error failure;
    text_escape(&safe, why, strlen(why), ESCAPE_LINE);
    error_set(&failure, -EIO, "the %s has stopped: %s", worker->name, buf_text(&safe));
    context->stop_for(context, &failure);
}

static void on_link_end(void *owner, const struct error *why)
{
    worker_process_failed(owner, why->text);
}

static int on_last_words(void *owner, struct reader *fields)
{
    const char *why = reader_string(fields, sizeof(struct error));
    TRY(reader_finish(fields));
    worker_process_failed(owner, why);
    return 0;
}

static int on_gate_ready(void *owner, struct reader *fields)
{
    struct worker_process *gate = owner;
    size_t len;
    const void *ca = reader_blob(fields, &len);
    if (reader_finish(fields) < 0 || len == 0 || len > CA_MAX)
        return -EBADMSG;
    gate->state = RUNNING;
    gate->egress->config.on_ready(gate->egress->config.owner, ca, len);
    return 0;
}

const struct link_handler from_gate[] = {
    { GATE_READY, STARTING, on_gate_ready },
    { EGRESS_FAILED, STARTING | RUNNING, on_last_words },
    { 0 },
};

/* The broker sends no ready message, so it stays STARTING until it has ended. */
const struct link_handler from_broker[] = {
    { BROKER_REPORT, STARTING, .on_stream = egress_request_start },
    { BROKER_CHARGE, STARTING, .on_stream = budget_on_charge },
    { EGRESS_FAILED, STARTING, on_last_words },
    { 0 },
};

static const struct link_handler from_inspector[] = {
    { EGRESS_FAILED, STARTING, on_last_words },
    { 0 },
};

/* Takes *FD. */
static int connect_to(struct worker_process *worker, const struct link_handler *handlers, int *fd,
                      struct error *err)
{
    const struct link_config config = {
        handlers, &worker->state, on_link_end, worker, 2 * EXCHANGES_MAX, .leads = true,
    };
    worker->link = link_new(worker->egress->config.context->loop, take_fd(fd), &config);
    return worker->link ? 0 : fail_memory(err);
}

static int send_settings(struct egress *egress, struct error *err)
{
    const struct monitor_context *context = egress->config.context;
    AUTO_JSON *placeholders = json_object();
    for (size_t i = 0; i < context->policy->secret_count; i++) {
        const char *name = context->policy->secrets[i].name;
        json_t *text = json_string(box_placeholder(context->box, name).text);
        if (json_object_set_new(placeholders, name, text) < 0)
            return fail_memory(err);
    }
    AUTO_JSON *settings = json_pack("{s:o, s:O, s:O, s:O*}", "policy",
                                    policy_to_json(context->policy), "placeholders", placeholders,
                                    "ca", egress->config.ca, "revoked", context->revoked);
    AUTO_BUF struct buf text = { 0 };
    if (!settings || json_append_to(&text, settings) < 0 ||
        large_message_send(egress->broker.link, BROKER_SETTINGS, &text) < 0)
        return fail(err, -ENOMEM, "it cannot be given the policy");
    return 0;
}

/* Sets *FOR_BROKER to the broker's end of its link to the inspector. */
static int start_inspector(struct egress *egress, int *for_broker, struct error *err)
{
    AUTO_CLOSE int theirs = -1;
    if (fd_pair(for_broker, &theirs) < 0)
        return fail(err, -errno, "cannot make a link to the inspector: %m");
    struct linked_process inspector;
    TRY(worker_spawn("inspector", egress->config.context->box->uid + 3, &theirs, 1, &inspector,
                     err));
    egress->inspector_pid = inspector.pid;
    return connect_to(&egress->inspector, from_inspector, &inspector.link, err);
}

static int start_broker(struct egress *egress, struct error *err)
{
    AUTO_CLOSE int exchanges = take_fd(&egress->exchanges), inspector = -1;
    if (policy_inspects(egress->config.context->policy))
        TRY(start_inspector(egress, &inspector, err));
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail(err, -errno, "cannot make a socket for its secrets: %m");
    AUTO_CLOSE int theirs = ends[1];
    egress->secret_socket = ends[0];
    struct linked_process broker;
    const int fds[] = { exchanges, theirs, inspector };
    TRY(worker_spawn("broker", egress->config.context->box->uid + 2, fds, inspector < 0 ? 2 : 3,
                     &broker, err));
    egress->broker_pid = broker.pid;
    TRY(connect_to(&egress->broker, from_broker, &broker.link, err));
    return send_settings(egress, err);
}

static void on_first_traffic(evutil_socket_t fd, short what, void *owner)
{
    struct egress *egress = owner;
    struct error err;
    bool gate_has_gone = recv(fd, &(char){ 0 }, 1, MSG_PEEK | MSG_DONTWAIT) == 0;
    if (!gate_has_gone && start_broker(egress, &err) < 0)
        worker_process_failed(&egress->broker, err.text);
}

int egress_start(const struct egress_config *config, int *gate, int *exchanges,
                 struct egress **started, struct error *err)
{
    AUTO(egress_stop) struct egress *egress = malloc(sizeof *egress);
    if (!egress)
        return fail_memory(err);
    *egress = (struct egress){
        .config = *config,
        .gate = { egress, "gate", .state = STARTING },
        .broker = { egress, "broker", .state = STARTING },
        .inspector = { egress, "inspector", .state = STARTING },
        .budget.charges = TAILQ_HEAD_INITIALIZER(egress->budget.charges),
        .exchanges = take_fd(exchanges),
        .secret_socket = -1,
    };
    TRY(connect_to(&egress->gate, from_gate, gate, err));
    egress->first_traffic =
        event_new(config->context->loop, egress->exchanges, EV_READ, on_first_traffic, egress);
    if (!egress->first_traffic || event_add(egress->first_traffic, NULL) < 0)
        return fail_memory(err);
    if (policy_inspects(config->context->policy))
        TRY(token_usage_read(config->context->box, &egress->budget.spent, err));
    TRY(secrets_fetch_all(egress, err));
    *started = take_ptr(&egress);
    return 0;
}

void egress_policy_changed(struct egress *egress)
{
    struct error err;
    if (egress->broker.link && send_settings(egress, &err) < 0)
        worker_process_failed(&egress->broker, err.text);
    budget_admit_waiting(egress);
}

void egress_stop(struct egress **owned)
{
    struct egress *egress = take_ptr(owned);
    if (!egress)
        return;
    spawn_kill(&egress->broker_pid);
    spawn_kill(&egress->inspector_pid);
    budget_settle_all(egress);
    token_usage_free(&egress->budget.spent);
    egress_requests_free(egress);
    secrets_free(egress);
    tallies_free(egress);
    link_free(&egress->gate.link);
    link_free(&egress->broker.link);
    link_free(&egress->inspector.link);
    free_event(&egress->first_traffic);
    close_fd(&egress->exchanges);
    close_fd(&egress->secret_socket);
    free(egress);
}
