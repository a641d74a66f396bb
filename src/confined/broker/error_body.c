/* The body of a refusal, in the shape that the client expects, so that it shows the message. */
#include "confined/broker/exchange.h"
#include "lib/base/text.h"

/* JSON-RPC leaves this code to the server. */
#define MCP_REFUSED (-32000)

static const struct status_words {
    enum http_status status;
    const char *phrase, *anthropic, *gemini, *bedrock;
} words[] = {
    { STATUS_FORBIDDEN, "Forbidden", "permission_error", "PERMISSION_DENIED",
      "AccessDeniedException" },
    { STATUS_BAD_REQUEST, "Bad Request", "invalid_request_error", "INVALID_ARGUMENT",
      "ValidationException" },
    { STATUS_CONTENT_TOO_LARGE, "Content Too Large", "request_too_large", "INVALID_ARGUMENT",
      "ValidationException" },
    { STATUS_TOO_MANY_REQUESTS, "Too Many Requests", "rate_limit_error", "RESOURCE_EXHAUSTED",
      "ThrottlingException" },
    { STATUS_HEADERS_TOO_LARGE, "Request Header Fields Too Large" },
    { STATUS_BAD_GATEWAY, "Bad Gateway" },
    { STATUS_GATEWAY_TIMEOUT, "Gateway Timeout" },
};

static const struct status_words *words_for(enum http_status status)
{
    size_t i = 0;
    while (i + 1 < COUNT(words) && words[i].status != status)
        i++;
    return &words[i];
}

/* A failure to reach the server keeps Cordon's own shape, whatever the protocol. */
static enum protocol shape_of(const struct exchange *exchange)
{
    return words_for(exchange->status)->anthropic ? exchange->inspection.protocol : PROTOCOL_NONE;
}

static json_t *kind_of_error(const struct exchange *exchange)
{
    const struct status_words *kind = words_for(exchange->status);
    const char *own = exchange->status >= STATUS_BAD_GATEWAY ? "cordon_failed" : "cordon_refused";
    switch (shape_of(exchange)) {
    case PROTOCOL_ANTHROPIC:
        return json_pack("{s:s, s:i}", "type", kind->anthropic, "code", kind->status);
    case PROTOCOL_OPENAI:
        return json_pack("{s:s, s:s, s:n}", "type", "invalid_request_error", "code", own, "param");
    case PROTOCOL_GEMINI:
        return json_pack("{s:i, s:s}", "code", kind->status, "status", kind->gemini);
    case PROTOCOL_BEDROCK:
        return json_object();
    default:
        return json_pack("{s:s, s:i}", "type", own, "code", kind->status);
    }
}

/* An MCP client takes a 403 for a need to log in, and shows only an error with its call's id. */
static bool answers_calls(const struct exchange *exchange)
{
    return shape_of(exchange) == PROTOCOL_MCP && exchange->facts.ids.count > 0;
}

/* The ids are the inspector's text. They go only to the box, which chose them. */
static int put_call_errors(const struct facts *facts, const char *message, struct buf *body)
{
    AUTO_JSON *error = json_pack("{s:i, s:o}", "code", MCP_REFUSED, "message", json_lossy(message));
    for (size_t i = 0; i < facts->ids.count; i++) {
        buf_add_text(body, i > 0 ? "," : facts->is_batch ? "[" : "");
        buf_printf(body, "{\"jsonrpc\":\"2.0\",\"id\":%s,\"error\":", facts->ids.items[i]);
        TRY(error ? json_append_to(body, error) : -ENOMEM);
        buf_add_text(body, "}");
    }
    return buf_add_text(body, facts->is_batch ? "]" : "");
}

int put_error_body(const struct exchange *exchange, struct buf *body)
{
    const char *ask = exchange->request_command;
    AUTO_FREE char *message =
        text_format("cordon: %s%s%s", exchange->reason,
                    ask ? ". To ask the user for it, run this in the box: " : "", ask ? ask : "");
    if (!message)
        return -ENOMEM;
    if (answers_calls(exchange))
        return put_call_errors(&exchange->facts, message, body);
    AUTO_JSON *error = kind_of_error(exchange);
    json_t *details = json_pack("{s:o, s:o, s:o}", "message", json_lossy(message), "rule",
                                json_lossy(exchange->rule), "ask", json_lossy(ask));
    if (json_object_update_new(error, details) < 0)
        return -ENOMEM;
    if (shape_of(exchange) == PROTOCOL_BEDROCK)
        return json_append_to(body, error);
    json_t *status = exchange->is_duplex ? json_integer(exchange->status) : NULL;
    AUTO_JSON *json =
        json_pack("{s:s, s:o*, s:O}", "type", "error", "status", status, "error", error);
    return json ? json_append_to(body, json) : -ENOMEM;
}

int put_error_head(const struct exchange *exchange, struct buf *head)
{
    const struct status_words *kind = words_for(exchange->status);
    if (answers_calls(exchange))
        buf_add_text(head, "HTTP/1.1 200 OK\r\n");
    else
        buf_printf(head, "HTTP/1.1 %d %s\r\n", kind->status, kind->phrase);
    if (shape_of(exchange) == PROTOCOL_BEDROCK)
        buf_printf(head, "X-Amzn-ErrorType: %s\r\n", kind->bedrock);
    if (shape_of(exchange) != PROTOCOL_NONE && kind->status != STATUS_TOO_MANY_REQUESTS)
        buf_add_text(head, "X-Should-Retry: false\r\n");
    return buf_add_text(head, "Content-Type: application/json\r\n");
}
