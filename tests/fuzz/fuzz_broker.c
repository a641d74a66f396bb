/* What the broker reads from a compromised gate. Each exchange is checked, reported and answered by
 * the broker's own code, up to the step that would resolve or dial. */
#include "peer.h"
#include "peer_policy.h"

#include "confined/broker/exchange.h"
#include "lib/base/fd.h"
#include "lib/policy/decide.h"

int __wrap_find_route(struct exchange *exchange);

int __wrap_find_route(struct exchange *exchange)
{
    const struct question question = { exchange->dest.host, exchange->dest.port,
                                       exchange->request.method, exchange->request.target };
    EXPECT(policy_decide(&exchange->broker->policy, &question).action != ACTION_DENY);
    REQUIRE(exchange->steps_reported & REPORT_AUTHORIZE);
    return exchange_fail(exchange, "nothing is dialled here");
}

/* A report that the monitor could not read would stop the box. */
static int on_report(void *result, struct stream **stream, struct reader *fields)
{
    struct report report = { 0 };
    int code = reader_report(fields, &report);
    strlist_free(&report.push_refs);
    EXPECT(code == 0);
    buf_printf(result, "%u %s %s\n", report.steps, report.host, report.reason);
    stream_close(stream);
    return 0;
}

static void on_end(void *owner, const struct error *why)
{
    REQUIRE(memory_is_short());
}

static int from_gate(const char *bytes, size_t len, struct buf *result)
{
    static const struct link_handler reports[] = { { BROKER_REPORT, IN_ANY_STATE, NULL, on_report },
                                                   { 0 } };
    static const struct link_handler nothing[] = { { 0 } };
    static struct broker broker;
    if (!broker.worker.loop)
        peer_policy(&broker.policy);
    struct event_base *loop = broker.worker.loop = peer_loop();
    int ends[2];
    REQUIRE(fd_pair(&ends[0], &ends[1]) == 0);
    struct link *monitor = link_new(
        loop, ends[0],
        &(struct link_config){ reports, NULL, on_end, result, EXCHANGES_MAX, .leads = true });
    broker.worker.monitor = link_new(
        loop, ends[1], &(struct link_config){ nothing, NULL, on_end, NULL, EXCHANGES_MAX });
    const struct peer gate = { { exchange_handlers, NULL, NULL, &broker, EXCHANGES_MAX },
                               &broker.gate };
    int code = monitor && broker.worker.monitor ? peer_play(&gate, bytes, len) : -ENOMEM;
    link_free(&monitor);
    link_free(&broker.worker.monitor);
    peer_settle();
    return code;
}

#define PLACE(host) STRING(host) "\1\273\1"
#define REQUEST(host, method, path, name, value)                                                   \
    "\1" PLACE(host) STRING(method) STRING(path) "\0\0\2" STRING("Host") STRING(host) STRING(name) \
        STRING(value)
#define OBJECT "0123456789012345678901234567890123456789"

const struct fuzz_target fuzz_targets[] = {
    { "gate-to-broker",
      from_gate,
      {
          SEED(REQUEST("api.test", "GET", "/v1/a?b", "X-HTTP-Method", "PUT")
                   NEXT REQUEST("no.test", "HEAD", "/", "Expect", "100-continue")),
          SEED(REQUEST("git.test", "POST", "/r/git-receive-pack", "Content-Length", "102") CONTENT
               "0062" OBJECT " " OBJECT " refs/heads/a0000"),
          SEED("\2" PLACE("raw.test") "\0" NEXT "\2" PLACE("other.test") "\0" NEXT "\2" PLACE(
              "10.0.0.1") "\1"),
          SEED("\3" PLACE("") "\2" STRING("detail")),
      } },
    { 0 },
};
