/* Enforces the `requests` and `upload` limits. */
#include "confined/broker/exchange.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <inttypes.h>
#include <sys/param.h>

static int refuse_past(struct exchange *exchange, const char *key, const char *value)
{
    exchange->request_command = text_format("cordon request limit %s=MORE --why \"REASON\"", key);
    return exchange_refuse(exchange,
                           "traffic to %s is refused: it would pass this box's limit of %s "
                           "(limits.%s); raise that limit",
                           exchange->dest.host, value, key);
}

static int reserve(struct exchange *exchange, uint64_t len)
{
    struct broker *broker = exchange->broker;
    uint64_t limit = broker->policy.limits.upload;
    if (limit == UNLIMITED)
        return 1;
    if (len > limit - MIN(limit, broker->uploaded))
        return refuse_past(exchange, "upload", format_size(limit).text);
    broker->uploaded += len;
    exchange->upload_reserved += len;
    return 1;
}

/* A URL or a header carries data out as well as a body does. */
static uint64_t head_size(const struct http_head *request)
{
    uint64_t size = request->method ? strlen(request->method) + strlen(request->target) : 0;
    for (size_t i = 0; i < request->field_count; i++)
        size += strlen(request->fields[i].name) + strlen(request->fields[i].value);
    return size;
}

static int count_request(struct exchange *exchange, uint64_t len)
{
    struct broker *broker = exchange->broker;
    if (broker->requests >= broker->policy.limits.requests) {
        char value[48];
        snprintf(value, sizeof value, "%" PRIu64 " requests", broker->policy.limits.requests);
        return refuse_past(exchange, "requests", value);
    }
    int result = reserve(exchange, len);
    broker->requests += result == 1;
    return result;
}

int limits_count(struct exchange *exchange)
{
    if (exchange->is_counted)
        return 1;
    uint64_t head = head_size(&exchange->request);
    uint64_t known_body = MAX(exchange->request.length, body_length(exchange));
    int result = count_request(exchange, head + known_body);
    exchange->is_counted = result == 1;
    return result == 1 ? limits_spend(exchange, head) : result;
}

int limits_count_message(struct exchange *exchange)
{
    int result = count_request(exchange, body_length(exchange));
    return result == 1 ? limits_spend(exchange, body_length(exchange)) : result;
}

int limits_spend(struct exchange *exchange, size_t len)
{
    int result = reserve(exchange, len - MIN(len, exchange->upload_reserved));
    if (result == 1)
        exchange->upload_reserved -= MIN(len, exchange->upload_reserved);
    return result;
}
