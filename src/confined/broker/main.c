/* cordon-broker: checks each request against the policy, swaps in the secret, resolves, dials, and
 * scrubs the replies. It trusts the monitor, and neither the gate nor any server. */
#include "confined/broker/exchange.h"
#include "confined/broker/trust.h"
#include "lib/confine/self.h"
#include "lib/wire/large_message.h"
#include "lib/wire/tls_stream.h"

#include <sodium.h>

#define SETTINGS_MAX (16 * MIB)
/* The largest head that the gate can send, and room for what is added to it. */
#define LOCKED_SIZE (FRAME_PAYLOAD_MAX + 64 * KIB)

/* The monitor sees for itself when the gate or the inspector has gone. */
static void on_link_end(void *owner, const struct error *why)
{
    struct error failure = *why;
    error_prefix(&failure, "its link to the gate or the inspector ended");
    if (why->code != -EPIPE)
        worker_stop(owner, &failure);
}

static int open_links(struct broker *broker, struct error *err)
{
    const struct link_config to_gate = { exchange_handlers, NULL, on_link_end, broker,
                                         EXCHANGES_MAX };
    const struct link_config to_inspector = { NULL,   NULL,          on_link_end,
                                              broker, EXCHANGES_MAX, .leads = true };
    if (policy_inspects(&broker->policy) &&
        !(broker->inspector = link_new(broker->worker.loop, BROKER_FD_INSPECTOR, &to_inspector)))
        return fail_memory(err);
    broker->gate = link_new(broker->worker.loop, EGRESS_FD_EXCHANGES, &to_gate);
    return broker->gate ? 0 : fail_memory(err);
}

static void on_whole_settings(void *owner, struct reader *json)
{
    struct broker *broker = owner;
    struct error err;
    if (settings_apply(broker, json, &err) < 0 || (!broker->gate && open_links(broker, &err) < 0))
        worker_stop(&broker->worker, &err);
}

static int on_settings(void *owner, struct stream **stream, struct reader *fields)
{
    TRY(reader_finish(fields));
    return large_message_receive(take_ptr(stream), SETTINGS_MAX, on_whole_settings, owner);
}

static int on_secret(void *owner, struct reader *fields)
{
    const struct broker *broker = owner;
    const char *name = reader_string(fields, FRAME_PAYLOAD_MAX);
    const char *placeholder = strmap_get(&broker->placeholders, name);
    uint32_t len = reader_u32(fields);
    TRY(reader_finish(fields));
    return placeholder ? secrets_receive(name, placeholder, EGRESS_FD_OWN, len) : -EBADMSG;
}

static int start(struct worker *worker, struct error *err)
{
    struct broker *broker = (struct broker *)worker;
    char *locked = sodium_init() < 0 ? NULL : sodium_malloc(LOCKED_SIZE);
    if (!locked)
        return fail(err, -ENOMEM, "cannot get locked memory");
    broker->locked = (struct buf){ locked, .capacity = LOCKED_SIZE, .limit = LOCKED_SIZE - 1 };
    json_object_seed(0);
    TRY(tls_prepare(err));
    TRY(resolver_start(worker->loop, err));
    trust_read_system();
    return confine_resolver(worker->uid, err) < 0 ? fail_within(err, "it cannot confine itself")
                                                  : 0;
}

int main(int argc, char **argv)
{
    static const struct link_handler from_monitor[] = {
        { BROKER_SETTINGS, IN_ANY_STATE, .on_stream = on_settings },
        { BROKER_SECRET, IN_ANY_STATE, on_secret },
        { 0 },
    };
    static struct broker broker;
    return worker_main(&broker.worker, argv, from_monitor, start);
}
