/* What the broker reads from a compromised gate and inspector. Each exchange is checked, reported
 * and answered by the broker's own code, up to the step that would resolve or dial. Only a
 * WebSocket to a model goes further. The inspector sends back what it is sent, so the input plays
 * it too. */
#include "peer.h"
#include "peer_policy.h"

#include "confined/broker/exchange.h"
#include "lib/base/fd.h"
#include "lib/policy/decide.h"

int __wrap_find_route(struct exchange *exchange);

/* Stands in for a server that accepts the WebSocket, and then says nothing. */
static int accept_websocket(struct exchange *exchange)
{
    int ends[2];
    REQUIRE(fd_pair(&ends[0], &ends[1]) == 0);
    close(ends[1]);
    exchange->server = stream_from_fd(peer_loop(), ends[0], STREAM_WRITES);
    if (!exchange->server)
        return -ENOMEM;
    stream_watch(exchange->server, exchange_advance, exchange);
    exchange->server->input_ended = false;
    exchange->step = send_request;
    static const char accepted[] =
        "HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n";
    exchange->secure = false;
    return evbuffer_add(exchange->server->input, accepted, strlen(accepted)) < 0 ? -ENOMEM : 0;
}

int __wrap_find_route(struct exchange *exchange)
{
    const struct question question = { exchange->dest.host, exchange->dest.port,
                                       exchange->request.method, exchange->request.target };
    EXPECT(policy_decide(&exchange->broker->policy, &question).action != ACTION_DENY);
    REQUIRE(exchange->steps_reported & REPORT_AUTHORIZE);
    if (exchange->inspection.is_known && http_is_websocket(&exchange->request))
        return accept_websocket(exchange);
    REQUIRE(!exchange->inspection.is_known || exchange->upload.ended || exchange->holds_whole_body);
    return exchange_fail(exchange, "nothing is dialled here");
}

/* A report that the monitor could not read would stop the box. */
static int on_report(void *result, struct stream **stream, struct reader *fields)
{
    struct report report = { 0 };
    int code = reader_report(fields, &report);
    report_free(&report);
    EXPECT(code == 0);
    buf_printf(result, "%u %s %s\n", report.steps, report.host, report.reason);
    stream_close(stream);
    return 0;
}

static int on_charge(void *result, struct stream **stream, struct reader *fields)
{
    buf_printf(result, "charge %s\n", reader_string(fields, FACT_NAME_MAX));
    stream_put(*stream, &(uint8_t){ CHARGE_ADMITTED }, 1);
    stream_close(stream);
    return 0;
}

static void send_back(void *owner)
{
    struct stream *stream = owner;
    if (evbuffer_add_buffer(stream->output, stream->input) < 0 || stream->input_ended)
        stream_close(&stream);
}

static int on_inspection(void *owner, struct stream **stream, struct reader *fields)
{
    struct stream *kept = take_ptr(stream);
    stream_watch(kept, send_back, kept);
    return 0;
}

static void on_end(void *owner, const struct error *why)
{
    REQUIRE(memory_is_short());
}

/* Makes a link whose far end, which this gives, is served by HANDLERS. */
static struct link *link_to(const struct link_handler *handlers, void *owner, bool leads,
                            struct link **near)
{
    int ends[2];
    REQUIRE(fd_pair(&ends[0], &ends[1]) == 0);
    *near = link_new(peer_loop(), ends[1],
                     &(struct link_config){ NULL, NULL, on_end, NULL, EXCHANGES_MAX, leads });
    return link_new(peer_loop(), ends[0],
                    &(struct link_config){ handlers, NULL, on_end, owner, EXCHANGES_MAX, !leads });
}

static int from_gate(const char *bytes, size_t len, struct buf *result)
{
    static const struct link_handler reports[] = {
        { BROKER_REPORT, IN_ANY_STATE, NULL, on_report },
        { BROKER_CHARGE, IN_ANY_STATE, NULL, on_charge },
        { 0 },
    };
    static const struct link_handler inspections[] = {
        { INSPECT_REQUEST, IN_ANY_STATE, NULL, on_inspection },
        { INSPECT_REPLY, IN_ANY_STATE, NULL, on_inspection },
        { 0 },
    };
    static char locked[2 * FRAME_PAYLOAD_MAX];
    static struct broker broker = { .locked = { locked, 0, sizeof locked, sizeof locked - 1 } };
    if (!broker.worker.loop)
        peer_policy(&broker.policy);
    broker.worker.loop = peer_loop();
    struct link *monitor = link_to(reports, result, false, &broker.worker.monitor);
    struct link *inspector = link_to(inspections, NULL, true, &broker.inspector);
    const struct peer gate = { { exchange_handlers, NULL, NULL, &broker, EXCHANGES_MAX },
                               &broker.gate };
    bool is_ready = monitor && broker.worker.monitor && inspector && broker.inspector;
    int code = is_ready ? peer_play(&gate, bytes, len) : -ENOMEM;
    for (struct exchange *left; (left = LIST_FIRST(&broker.exchanges));)
        exchange_free(&left);
    link_free(&inspector);
    link_free(&broker.inspector);
    link_free(&monitor);
    link_free(&broker.worker.monitor);
    peer_settle();
    return code;
}

#define PLACE(host) STRING(host) "\1\273\1"
#define REQUEST(host, method, path, name, value)                                                   \
    "\1" PLACE(host) STRING(method) STRING(path) "\0\0\2" STRING("Host") STRING(host) STRING(name) \
        STRING(value)
#define UPGRADE(host, path)                                                          \
    "\1" PLACE(host) STRING("GET") STRING(path) "\0\0\3" STRING("Host") STRING(host) \
        STRING("Connection") STRING("upgrade") STRING("Upgrade") STRING("websocket")
#define ONE "\0\0\0\1"
#define NINE "\0\0\0\0\0\0\0\11"
/* 70 bytes, for a tool of CLASS. */
#define FACTS(class)                                                                          \
    STRING("")                                                                                \
    ONE STRING("m") "\0\1" class STRING("a") STRING("") "\0\0\0"                              \
                                                        "\1" NINE NINE "\1\1" ONE STRING("7") \
                                                            STRING("a {}")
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
          SEED(REQUEST("llm.test", "POST", "/v1/responses", "Content-Length", "70")
                   CONTENT FACTS("\0") NEXT REQUEST("llm.test", "POST", "/v1/responses",
                                                    "Content-Length", "70") CONTENT FACTS("\2")),
          SEED(REQUEST("mcp.test", "POST", "/m?q", "Content-Length", "70") CONTENT FACTS("\4")
                   NEXT REQUEST("llm.test", "POST", "/v1/files", "Content-Length", "1")),
          SEED(UPGRADE("llm.test", "/v1/responses") CONTENT "\1\200\0\0\0\0"
                                                            "\211\200\0\0\0\0"
                                                            "\200\306\0\0\0\0" FACTS("\0")),
          SEED("\3" PLACE("") "\2" STRING("detail")),
      } },
    { 0 },
};
