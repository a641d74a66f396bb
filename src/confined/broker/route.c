/* Finds or makes a connection to the server for an exchange that has been authorized. */
#include "confined/broker/exchange.h"
#include "confined/broker/pool.h"
#include "confined/broker/trust.h"
#include "lib/base/text.h"
#include "lib/wire/tls_stream.h"

/* For all of connecting: TCP, the proxy and TLS. */
#define CONNECT_TIMEOUT_MS 30000

static int time_out(struct exchange *exchange)
{
    if (!exchange->timed_out)
        return 0;
    return exchange_fail(exchange, "%s did not answer within %d seconds",
                         exchange->is_proxied ? "the proxy" : "it", CONNECT_TIMEOUT_MS / 1000);
}

static int begin(struct exchange *exchange)
{
    exchange_set_timer(exchange, 0);
    stream_watch(exchange->server, exchange_advance, exchange);
    exchange->step = exchange->request.method ? send_request : open_tunnel;
    return 0;
}

static int await_handshake(struct exchange *exchange)
{
    const char *failure = tls_stream_failure(exchange->server);
    if (tls_stream_is_ready(exchange->server))
        return begin(exchange);
    if (!failure)
        return time_out(exchange);
    if (SSL_get_verify_result(tls_stream_ssl(exchange->server)) == X509_V_OK)
        return exchange_fail(exchange, "%s", failure);
    return exchange_fail(exchange,
                         "its certificate is not trusted (%s); if it has a CA of its own, add "
                         "that to network.ca",
                         failure);
}

static int secure_if_asked(struct exchange *exchange)
{
    if (!exchange->secure)
        return begin(exchange);
    exchange->server = tls_stream_new(exchange->server, trust_connect(&exchange->dest));
    if (!exchange->server)
        return -ENOMEM;
    stream_watch(exchange->server, exchange_advance, exchange);
    exchange->step = await_handshake;
    return 0;
}

/* Only the status of the proxy's reply is passed on, because the rest may quote the credential. */
static int await_proxy(struct exchange *exchange)
{
    AUTO(http_head_free) struct http_head reply = { 0 };
    int size = stream_take_head(exchange->server, http_parse_reply, &reply, NULL);
    if (size == 0 && !exchange->server->input_ended)
        return time_out(exchange);
    if (size <= 0)
        return exchange_fail(exchange, "the proxy gave no proper reply; check network.proxy");
    if (reply.status / 100 != 2)
        return exchange_fail(exchange, "the proxy answered %u; check network.proxy", reply.status);
    return secure_if_asked(exchange);
}

int put_proxy_credential(const struct proxy *proxy, struct buf *head)
{
    if (!proxy->credential)
        return 0;
    return buf_printf(head, "Proxy-Authorization: Basic %s\r\n", proxy->credential);
}

static int ask_proxy(struct exchange *exchange)
{
    struct authority_text dest = authority_format(exchange->dest.host, exchange->dest.port);
    AUTO_BUF struct buf head = { 0 };
    buf_printf(&head, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", dest.text, dest.text);
    put_proxy_credential(&exchange->broker->proxy, &head);
    buf_add_text(&head, "\r\n");
    stream_watch(exchange->server, exchange_advance, exchange);
    exchange->step = await_proxy;
    return stream_put_buf(exchange->server, &head);
}

static int await_dial(struct exchange *exchange)
{
    int fd = dial_take(exchange->dial);
    if (fd == -EINPROGRESS)
        return time_out(exchange);
    dial_free(&exchange->dial);
    if (fd < 0)
        return exchange_fail(exchange, "%s cannot be reached: %s",
                             exchange->is_proxied ? "the proxy (network.proxy)" : "it",
                             strerror(-fd));
    exchange->server = stream_from_fd(exchange->broker->worker.loop, fd, STREAM_BOTH);
    if (!exchange->server)
        return -ENOMEM;
    bool is_plain_http = exchange->request.method && !exchange->secure;
    return exchange->is_proxied && !is_plain_http ? ask_proxy(exchange) : secure_if_asked(exchange);
}

static int start_dial(struct exchange *exchange)
{
    if (exchange->lookup->failure)
        return exchange_fail(exchange, "%s cannot be resolved: %s", exchange->lookup->host,
                             exchange->lookup->failure);
    exchange->dial = dial_start(exchange->broker->worker.loop, exchange->lookup,
                                exchange->dial_port, exchange_advance, exchange);
    lookup_free(&exchange->lookup);
    exchange_set_timer(exchange, CONNECT_TIMEOUT_MS);
    exchange->step = await_dial;
    return exchange->dial ? 0 : -ENOMEM;
}

/* 1 if the address is allowed; otherwise refuses the exchange. The box is not told the address. */
static int check_address(struct exchange *exchange, enum address_kind kind, bool is_own)
{
    if (!is_own && (kind == ADDRESS_PUBLIC || (kind == ADDRESS_PRIVATE && exchange->is_private)))
        return 1;
    bool is_ours = is_own && kind != ADDRESS_LOOPBACK;
    return exchange_refuse(
        exchange, "%s is refused: it leads to %s; if that is meant, %s", exchange->dest.host,
        is_ours ? "an address of this machine" : address_kind_name(kind),
        kind == ADDRESS_PRIVATE && !is_own ? "give its rule `private: true`"
                                           : "say in network.hosts where to dial it");
}

static int await_lookup(struct exchange *exchange)
{
    const struct lookup *lookup = exchange->lookup;
    if (!lookup->done)
        return 0;
    int result = 1;
    for (size_t i = 0; result == 1 && i < lookup->count; i++) {
        enum address_kind kind = address_classify(&lookup->addresses[i]);
        if (kind == ADDRESS_LOOPBACK || lookup->is_own[i])
            exchange->report.local_port = exchange->dial_port;
        if (!exchange->is_mapped && !exchange->is_proxied)
            result = check_address(exchange, kind, lookup->is_own[i]);
    }
    if (result != 1)
        return result;
    /* If it is on record already, the report has no steps: the monitor only checks local_port. */
    return exchange_report(exchange, REPORT_ALLOWED & ~exchange->steps_reported, start_dial);
}

/* The proxy resolves names, but a literal address or localhost is still checked here. */
static int check_address_for_proxy(struct exchange *exchange)
{
    const char *host = exchange->dest.host;
    struct address address;
    if (address_parse(host, &address))
        return check_address(exchange, address_classify(&address), address_is_own(&address));
    if (text_equal(host, "localhost") || host_matches("*.localhost", host))
        return check_address(exchange, ADDRESS_LOOPBACK, true);
    return 1;
}

int use_route(struct exchange *exchange)
{
    const struct broker *broker = exchange->broker;
    int result = exchange->is_proxied ? check_address_for_proxy(exchange) : 1;
    if (result != 1)
        return result;
    const struct authority *next = exchange->is_proxied ? &broker->proxy.dest : &exchange->dest;
    const struct endpoint *mapping = network_mapping(&broker->policy.network, next->host);
    exchange->is_reused = false;
    exchange->dial_port = mapping && mapping->port ? mapping->port : next->port;
    exchange->lookup =
        lookup_start(mapping ? mapping->host : next->host, exchange_advance, exchange);
    exchange->step = await_lookup;
    return exchange->lookup ? 0 : -ENOMEM;
}

/* Under a wildcard rule the box chooses the name, so a look-up can carry data to a name server. The
 * request itself is recorded only after the look-up, when the client or the box may have gone. */
static bool must_record_lookup(const struct exchange *exchange)
{
    return exchange->is_by_wildcard && !exchange->is_mapped && !exchange->is_proxied &&
           !(exchange->steps_reported & REPORT_ALLOWED);
}

/* The count comes first, because even a look-up carries a name out. */
int find_route(struct exchange *exchange)
{
    int result = limits_count(exchange);
    if (result != 1)
        return result;
    exchange->is_mapped = network_mapping(&exchange->broker->policy.network, exchange->dest.host);
    exchange->is_proxied = !exchange->is_mapped && exchange->broker->proxy.dest.host[0];
    if (must_record_lookup(exchange))
        return exchange_report(exchange, REPORT_LOOKUP, use_route);
    if (exchange->steps_reported & REPORT_ALLOWED)
        exchange->server = pool_take(exchange->pool_key);
    exchange->is_reused = exchange->server;
    return exchange->server ? begin(exchange) : use_route(exchange);
}
