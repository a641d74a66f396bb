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

/* An error event, as OpenAI's WebSocket has them, and a close for a breach of policy. */
static int send_refusal_event(struct exchange *exchange)
{
    AUTO_BUF struct buf body = { 0 };
    AUTO_BUF struct buf frames = { 0 };
    TRY(put_error_body(exchange, &body));
    websocket_put_frame(&frames, WEBSOCKET_FINAL | WEBSOCKET_TEXT, NULL, body.data, body.len);
    websocket_put_frame(&frames, WEBSOCKET_FINAL | WEBSOCKET_CLOSE, NULL, "\x03\xf0", 2);
    TRY(stream_put_buf(exchange->client, &frames));
    stream_close(&exchange->client);
    return 0;
}

int send_refusal(struct exchange *exchange)
{
    const struct http_head *request = &exchange->request;
    AUTO_BUF struct buf body = { 0 };
    AUTO_BUF struct buf reply = { 0 };
    bool is_between_messages =
        exchange->is_duplex && exchange->reply_stream && exchange->record_left == 0;
    if (!exchange->reason || (exchange->has_answered && !is_between_messages))
        return -ECONNABORTED;
    if (is_between_messages)
        return send_refusal_event(exchange);
    TRY(put_error_body(exchange, &body));
    TRY(buf_add_text(&body, "\n"));
    bool keeps_alive = request->method && http_keeps_alive(request) &&
                       (exchange->upload.ended || exchange->holds_whole_body);
    put_error_head(exchange, &reply);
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
    body_free(exchange);
    lookup_free(&exchange->lookup);
    dial_free(&exchange->dial);
    free(exchange->reason);
    exchange->reason = reason;
    exchange->status = status;
    unsigned step = status >= STATUS_BAD_GATEWAY ? REPORT_FAILED : REPORT_REFUSED;
    return reason ? exchange_report(exchange, step, send_refusal) : -ENOMEM;
}

int exchange_refuse_as(struct exchange *exchange, enum http_status status, const char *format, ...)
{
    char *reason;
    va_list args;
    va_start(args, format);
    int len = vasprintf(&reason, format, args);
    va_end(args);
    charge_give_up(exchange);
    return end_with(exchange, status, len < 0 ? NULL : reason);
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
