/* Charges a model request's tokens to the box. The monitor keeps the budget, and admits the
 * request. From then on the broker tells it what the request is to cost if nothing more is heard,
 * so that a stream which is dropped, or a box which is stopped, still leaves the right figure. */
#include "confined/broker/exchange.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <inttypes.h>
#include <sys/param.h>

/* How long the broker reads a reply that the box has dropped, to learn its usage. Without a limit
 * the time is short, because hanging up is how a user stops a model that has gone astray. */
#define DRAIN_SECONDS 3
#define DRAIN_SECONDS_UNDER_LIMIT 600

static bool is_limited(const struct exchange *exchange)
{
    const struct limits *limits = &exchange->broker->policy.limits;
    return limits->tokens != UNLIMITED || limits->cost != UNLIMITED;
}

/* No token is shorter than a byte. HIDDEN is the allowance for input that the body omits. */
static struct token_count most_of(const struct charge *charge, uint64_t hidden)
{
    uint64_t input = charge->input_bytes + (charge->has_hidden_input ? hidden : 0);
    return (struct token_count){ MIN(input, TOKENS_MAX),
                                 charge->output_most ?: ANSWER_TOKENS_MOST };
}

/* Until the provider has counted, a box with a limit is charged the most that it may have used, and
 * any other box an estimate. While a count may still come, hidden input is taken to be the longest
 * conversation so far: otherwise stopping a box would cost it a whole context window. */
static int put_standing(const struct exchange *exchange, struct buf *out)
{
    const struct charge *charge = &exchange->charge;
    bool is_partial = charge->state == USAGE_PARTIAL;
    const struct token_count most =
        most_of(charge, is_partial ? exchange->broker->largest_count : HIDDEN_INPUT_TOKENS);
    struct token_count count = charge->reported;
    if (charge->state != USAGE_FINAL && is_limited(exchange)) {
        count.input = is_partial && count.input > 0 ? count.input : MAX(count.input, most.input);
        count.output = MAX(count.output, most.output);
    } else if (charge->state != USAGE_FINAL && count.input == 0) {
        count.input = howmany(charge->input_bytes, BYTES_FOR_A_TOKEN);
    }
    buf_put_u8(out, charge->state == USAGE_FINAL);
    return buf_put_token_count(out, &count);
}

int charge_update(struct exchange *exchange, enum usage_state state,
                  const struct token_count *reported)
{
    struct charge *charge = &exchange->charge;
    if (!charge->stream)
        return 0;
    uint64_t total = reported->input + reported->output;
    if (state == USAGE_FINAL && exchange->may_get_stray_error) {
        if (total == 0 && charge->is_sent)
            return -EPROTO;
        /* The server takes messages in order, so it is done with those before this request. */
        exchange->may_get_stray_error = charge->was_interrupted || total == 0;
    }
    exchange->broker->largest_count = MAX(exchange->broker->largest_count, total);
    AUTO_BUF struct buf standing = { 0 };
    charge->state = state;
    charge->reported = *reported;
    put_standing(exchange, &standing);
    return stream_put_buf(charge->stream, &standing);
}

/* MORE is a higher limit to suggest. */
static int refuse_spent(struct exchange *exchange, const char *key, const char *limit,
                        const char *more)
{
    exchange->request_command =
        text_format("cordon request limit %s=%s --why \"REASON\"", key, more);
    return exchange_refuse(exchange,
                           "the request to %s is refused: this box has reached its limit, "
                           "limits.%s: %s; start it again with a higher --%s",
                           exchange->dest.host, key, limit, key);
}

static int refuse_past_tokens(struct exchange *exchange, uint64_t limit)
{
    char now[24], more[24];
    snprintf(now, sizeof now, "%" PRIu64, limit);
    snprintf(more, sizeof more, "%" PRIu64, MAX(2 * limit, MILLION));
    return refuse_spent(exchange, "tokens", now, more);
}

static int await_admission(struct exchange *exchange)
{
    struct charge *charge = &exchange->charge;
    const struct limits *limits = &exchange->broker->policy.limits;
    uint8_t answer = CHARGE_FAILED;
    if (evbuffer_remove(charge->stream->input, &answer, 1) < 1 && !charge->stream->input_ended)
        return 0;
    if (answer == CHARGE_ADMITTED) {
        exchange->step = charge->after_admission;
        return 0;
    }
    if (answer == CHARGE_PAST_TOKENS)
        return refuse_past_tokens(exchange, limits->tokens);
    if (answer == CHARGE_PAST_COST)
        return refuse_spent(exchange, "cost", format_dollars(limits->cost).text,
                            format_dollars(MAX(2 * limits->cost, MILLION)).text);
    return exchange_refuse(
        exchange,
        "the request is refused: its tokens cannot be put on record, or this box "
        "has used more than %d models",
        CHARGED_MODELS_MAX);
}

int charge_open(struct exchange *exchange, exchange_step *next)
{
    const struct facts *facts = &exchange->facts;
    if (!facts->is_billed)
        return next(exchange);
    struct charge *charge = &exchange->charge;
    *charge = (struct charge){ NULL, next, facts->input_bytes, facts->output_most,
                               facts->has_hidden_input };
    const struct price *price = policy_price(&exchange->broker->policy, facts->models.items[0]);
    struct token_count most = most_of(charge, HIDDEN_INPUT_TOKENS);
    if (price && price->cache_write > price->input)
        most.cache_write = most.input;
    AUTO_BUF struct buf fields = { 0 };
    buf_put_string(&fields, facts->models.items[0]);
    buf_put_token_count(&fields, &most);
    put_standing(exchange, &fields);
    charge->stream = link_open(exchange->broker->worker.monitor, BROKER_CHARGE, &fields);
    if (!charge->stream)
        return -ENOBUFS;
    stream_watch(charge->stream, exchange_advance, exchange);
    exchange->step = await_admission;
    return 0;
}

void charge_give_up(struct exchange *exchange)
{
    struct charge *charge = &exchange->charge;
    if (charge->is_sent && charge->state == USAGE_PARTIAL)
        charge_update(exchange, USAGE_UNREPORTED, &charge->reported);
}

static void on_drain_timeout(evutil_socket_t fd, short what, void *owner)
{
    struct exchange *exchange = owner;
    charge_give_up(exchange);
    exchange_free(&exchange);
}

bool charge_drains(struct exchange *exchange)
{
    struct charge *charge = &exchange->charge;
    if (!charge->is_sent || charge->drain_timer)
        return charge->is_sent;
    const struct timeval delay = { is_limited(exchange) ? DRAIN_SECONDS_UNDER_LIMIT
                                                        : DRAIN_SECONDS };
    charge->drain_timer = evtimer_new(exchange->broker->worker.loop, on_drain_timeout, exchange);
    return charge->drain_timer && evtimer_add(charge->drain_timer, &delay) == 0;
}

void charge_close(struct exchange *exchange)
{
    struct charge *charge = &exchange->charge;
    if (!charge->is_sent)
        charge_update(exchange, USAGE_FINAL, &(struct token_count){ 0 });
    stream_close(&charge->stream);
    free_event(&charge->drain_timer);
    *charge = (struct charge){ 0 };
}
