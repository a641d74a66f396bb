/* Cordon's own error replies. The monitor records each one before the client gets it. */
#include "confined/broker/exchange.h"
#include "lib/base/text.h"

#include <stdarg.h>
#include <stdio.h>

static const struct {
    enum http_status status;
    const char *reason;
} faults[FAULTS] = {
    [FAULT_MALFORMED] = { STATUS_BAD_REQUEST, "the request is refused as malformed" },
    [FAULT_TOO_LARGE] = { STATUS_HEADERS_TOO_LARGE, "the request is refused as too large" },
    [FAULT_BAD_HOST] = { STATUS_FORBIDDEN,
                         "the request is refused, because its host is not written plainly" },
    [FAULT_HOST_DIFFERS] = { STATUS_FORBIDDEN,
                             "the request is refused: its URL or Host header names another place "
                             "than it is sent to; make them agree" },
    [FAULT_SNI_DIFFERS] = { STATUS_FORBIDDEN,
                            "the connection is refused: the server name in its TLS hello (SNI) is "
                            "not the host that it was made to; make them agree" },
    [FAULT_ONLY_HTTP2] = { STATUS_FORBIDDEN, ONLY_HTTP2_ADVICE },
    [FAULT_CERTIFICATE_REJECTED] = { STATUS_BAD_GATEWAY, "the client turned down the box's "
                                                         "certificate; point it at the CA in "
                                                         "$SSL_CERT_FILE, or give the host a rule "
                                                         "with `tunnel: true`" },
};

static const char *phrase_of(enum http_status status)
{
    return status == STATUS_FORBIDDEN           ? "Forbidden"
           : status == STATUS_BAD_REQUEST       ? "Bad Request"
           : status == STATUS_HEADERS_TOO_LARGE ? "Request Header Fields Too Large"
           : status == STATUS_BAD_GATEWAY       ? "Bad Gateway"
                                                : "Gateway Timeout";
}

/* In the shape that the model APIs use, so that agents print the message. */
static int put_body(const struct exchange *exchange, struct buf *body)
{
    const char *ask = exchange->request_command;
    AUTO_FREE char *message =
        text_format("cordon: %s%s%s", exchange->reason,
                    ask ? ". To ask the user for it, run this in the box: " : "", ask ? ask : "");
    const char *type = exchange->status >= STATUS_BAD_GATEWAY ? "cordon_failed" : "cordon_refused";
    AUTO_JSON *json =
        json_pack("{s:s, s:{s:s, s:i, s:o, s:o, s:o}}", "type", "error", "error", "type", type,
                  "code", exchange->status, "message", json_lossy(message), "rule",
                  json_lossy(exchange->rule), "ask", json_lossy(ask));
    if (!message || !json)
        return -ENOMEM;
    TRY(json_append_to(body, json));
    return buf_add_text(body, "\n");
}

int send_refusal(struct exchange *exchange)
{
    const struct http_head *request = &exchange->request;
    AUTO_BUF struct buf body = { 0 };
    AUTO_BUF struct buf reply = { 0 };
    if (exchange->has_answered || !exchange->reason)
        return -ECONNABORTED;
    TRY(put_body(exchange, &body));
    bool keeps_alive = request->method && http_keeps_alive(request) && exchange->upload.ended;
    buf_printf(&reply, "HTTP/1.1 %d %s\r\nContent-Type: application/json\r\n", exchange->status,
               phrase_of(exchange->status));
    buf_printf(&reply, "Content-Length: %zu\r\n%s\r\n", body.len,
               keeps_alive ? "" : "Connection: close\r\n");
    if (!request->method || !text_equal(request->method, "HEAD"))
        buf_add(&reply, body.data, body.len);
    TRY(exchange_answer(exchange, keeps_alive ? ANSWER_REPLY : ANSWER_LAST_REPLY));
    TRY(stream_put_buf(exchange->client, &reply));
    stream_close(&exchange->client);
    return 0;
}

/* Takes REASON. */
static int end_with(struct exchange *exchange, enum http_status status, char *reason)
{
    stream_abort(&exchange->server);
    lookup_free(&exchange->lookup);
    dial_free(&exchange->dial);
    free(exchange->reason);
    exchange->reason = reason;
    exchange->status = status;
    unsigned step = status >= STATUS_BAD_GATEWAY ? REPORT_FAILED : REPORT_REFUSED;
    return reason ? exchange_report(exchange, step, send_refusal) : -ENOMEM;
}

int exchange_refuse(struct exchange *exchange, const char *format, ...)
{
    char *reason;
    va_list args;
    va_start(args, format);
    int len = vasprintf(&reason, format, args);
    va_end(args);
    return end_with(exchange, STATUS_FORBIDDEN, len < 0 ? NULL : reason);
}

int exchange_fail(struct exchange *exchange, const char *format, ...)
{
    char cause[sizeof(struct error) + HOST_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    return end_with(exchange, exchange->timed_out ? STATUS_GATEWAY_TIMEOUT : STATUS_BAD_GATEWAY,
                    text_format("%s is allowed, but %s",
                                authority_format(exchange->dest.host, exchange->dest.port).text,
                                cause));
}

/* The gate is untrusted, so its DETAIL goes back to the client, but never into the audit log. */
int exchange_refuse_fault(struct exchange *exchange, enum fault fault, const char *detail)
{
    TRY(end_with(exchange, faults[fault].status, strdup(faults[fault].reason)));
    free(exchange->reason);
    exchange->reason = text_format("%s%s%s", faults[fault].reason, detail[0] ? ": " : "", detail);
    return exchange->reason ? 0 : -ENOMEM;
}
