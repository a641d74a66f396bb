/* Holds a request's body, or its start, so that the broker can decide by the very bytes that it
 * will send. pass_upload later sends what is held before anything else. */
#include "confined/broker/exchange.h"
#include "lib/base/units.h"

#include <malloc.h>
#include <sys/param.h>

/* Of all exchanges together. One that holds no more than a stream would is never refused for it. */
#define HELD_BYTES_MAX (2 * INSPECTED_BODY_MAX)
#define TRIM_THRESHOLD (8 * MIB)

size_t body_length(const struct exchange *exchange)
{
    return exchange->body ? evbuffer_get_length(exchange->body) : 0;
}

static size_t held_by_all(const struct broker *broker)
{
    size_t sum = 0;
    const struct exchange *exchange;
    LIST_FOREACH(exchange, &broker->exchanges, entry)
        sum += body_length(exchange);
    return sum;
}

int body_make_room(struct exchange *exchange, size_t len)
{
    if (!exchange->body && !(exchange->body = evbuffer_new()))
        return -ENOMEM;
    exchange->has_held_much |= body_length(exchange) + len > TRIM_THRESHOLD;
    if (body_length(exchange) + len <= STREAM_WINDOW ||
        held_by_all(exchange->broker) + len <= HELD_BYTES_MAX)
        return 1;
    return exchange_refuse_as(exchange, STATUS_TOO_MANY_REQUESTS,
                              "the request is refused for now: Cordon holds at most %s of requests "
                              "while it reads them; send fewer at once",
                              format_size(HELD_BYTES_MAX).text);
}

int body_hold(struct exchange *exchange, size_t most)
{
    struct stream *client = exchange->client;
    const struct http_body *upload = &exchange->upload;
    TRY(exchange_ask_for_body(exchange));
    size_t wanted = upload->chunked ? most : MIN(most, upload->content);
    size_t len = MIN(evbuffer_get_length(client->input), wanted - body_length(exchange));
    int result = body_make_room(exchange, len);
    if (result != 1)
        return result;
    TRY(bytes_move(client->input, exchange->body, len));
    exchange->holds_whole_body = upload->chunked ? stream_exhausted(client) && !client->cut
                                                 : body_length(exchange) == upload->content;
    if (exchange->holds_whole_body || body_length(exchange) == most)
        return 1;
    return stream_exhausted(client) ? -EPIPE : 0;
}

const char *body_peek(struct exchange *exchange, size_t most, size_t *len)
{
    *len = MIN(body_length(exchange), most);
    return *len == 0 ? "" : (const char *)evbuffer_pullup(exchange->body, (ssize_t)*len);
}

void body_free(struct exchange *exchange)
{
    if (exchange->body)
        evbuffer_free(take_ptr(&exchange->body));
    /* A body is held in many small pieces, which libc would keep for as long as the box runs. */
    if (exchange->has_held_much)
        malloc_trim(0);
    exchange->has_held_much = false;
}
