/* cordon-gate: terminates the box's TLS and parses its HTTP. An attacker gains little here: the
 * gate has no file, no socket but its three links, and no secret, and it allows nothing. */
#include "confined/gate/certificates.h"
#include "confined/gate/client.h"
#include "lib/confine/self.h"
#include "lib/wire/tls_stream.h"
#include "lib/wire/worker.h"

static struct gate_links links;

static int on_proxied(void *owner, struct stream **stream, struct reader *fields)
{
    TRY(reader_finish(fields));
    client_start(&links, take_ptr(stream), NULL, 0);
    return 0;
}

static int on_direct(void *owner, struct stream **stream, struct reader *fields)
{
    const char *host = reader_string(fields, FRAME_PAYLOAD_MAX);
    uint16_t port = reader_u16(fields);
    TRY(reader_finish(fields));
    client_start(&links, take_ptr(stream), host, port);
    return 0;
}

/* A link that simply closes is not reported: the monitor watches the box and the broker itself. */
static void on_link_end(void *owner, const struct error *why)
{
    struct error failure = *why;
    error_prefix(&failure, "one of its links ended");
    if (why->code != -EPIPE)
        worker_stop(owner, &failure);
}

static int open_links(struct worker *worker, struct error *err)
{
    static const struct link_handler connections[] = {
        { NETWORK_PROXIED, IN_ANY_STATE, .on_stream = on_proxied },
        { NETWORK_DIRECT, IN_ANY_STATE, .on_stream = on_direct },
        { 0 },
    };
    const struct link_config to_broker = {
        .on_end = on_link_end, .owner = worker, .max_streams = EXCHANGES_MAX, .leads = true
    };
    const struct link_config to_box = {
        .handlers = connections,
        .on_end = on_link_end,
        .owner = worker,
        .max_streams = NETWORK_STREAMS_MAX,
    };
    links.broker = link_new(worker->loop, EGRESS_FD_EXCHANGES, &to_broker);
    links.box = link_new(worker->loop, EGRESS_FD_OWN, &to_box);
    return links.broker && links.box ? 0 : fail_memory(err);
}

/* Nothing is read from the links until the loop runs, after this. */
static int start(struct worker *worker, struct error *err)
{
    AUTO_BUF struct buf ca = { 0 };
    AUTO_BUF struct buf fields = { 0 };
    TRY(open_links(worker, err));
    TRY(tls_prepare(err));
    if (confine_self(&(struct confinement){ .uid = worker->uid, .filter = &filter_gate }, err) < 0)
        return fail_within(err, "it cannot confine itself");
    TRY(certificates_start(&ca, err));
    buf_put_blob(&fields, ca.data, ca.len);
    return link_send(worker->monitor, GATE_READY, &fields) < 0 ? fail_memory(err) : 0;
}

int main(int argc, char **argv)
{
    static struct worker worker;
    return worker_main(&worker, argv, NULL, start);
}
