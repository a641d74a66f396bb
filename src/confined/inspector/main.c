/* cordon-inspector: reads the requests and replies of models and MCP servers, for the broker. An
 * attacker who takes it over can misreport them, but it has no file, no socket but its two links,
 * no secret and no policy. streams.h has a map of its files. */
#include "confined/inspector/streams.h"
#include "lib/confine/self.h"
#include "lib/link/inspector.h"
#include "lib/wire/worker.h"

#include <jansson.h>

/* A link that simply closes is not reported: the monitor watches the broker itself. */
static void on_link_end(void *owner, const struct error *why)
{
    struct error failure = *why;
    error_prefix(&failure, "its link to the broker ended");
    if (why->code != -EPIPE)
        worker_stop(owner, &failure);
}

/* Nothing is read from the links until the loop runs, after this. */
static int start(struct worker *worker, struct error *err)
{
    static struct link *broker;
    const struct link_config config = {
        .handlers = inspector_handlers,
        .on_end = on_link_end,
        .owner = worker,
        .max_streams = EXCHANGES_MAX,
    };
    broker = link_new(worker->loop, EGRESS_FD_EXCHANGES, &config);
    if (!broker)
        return fail_memory(err);
    /* Jansson seeds its hash tables from /dev/urandom, which cannot be opened later. */
    json_object_seed(0);
    if (confine_self(&(struct confinement){ .uid = worker->uid, .filter = &filter_gate }, err) < 0)
        return fail_within(err, "it cannot confine itself");
    return 0;
}

int main(int argc, char **argv)
{
    static struct worker worker;
    return worker_main(&worker, argv, NULL, start);
}
