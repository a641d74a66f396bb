#include "confined/inspector/reply_usage.h"

#include "lib/base/text.h"

#include <sys/param.h>

enum {
    STATUS_FIRST_FAILURE = 300,
    STATUS_REQUEST_TIMEOUT = 408,
    STATUS_GATEWAY_TIMEOUT = 504,
    STATUS_ORIGIN_TIMEOUT = 524
};

void meter_start(struct meter *meter, enum protocol protocol, unsigned status)
{
    /* A server that has stopped waiting says nothing about what the model did. Bedrock's status for
     * that is 408. */
    bool timed_out = status == STATUS_REQUEST_TIMEOUT || status == STATUS_GATEWAY_TIMEOUT ||
                     status == STATUS_ORIGIN_TIMEOUT;
    *meter = (struct meter){
        .fields = reply_fields_of(protocol),
        .progress.is_unread = timed_out,
        .progress.is_refused = status >= STATUS_FIRST_FAILURE && !timed_out,
    };
    scan_start(&meter->scanner, meter->fields);
}

/* Every provider's figures are cumulative. Some gateways send 0 for one that has not changed. */
static void revise(uint64_t figures[FIGURES], const uint64_t newer[FIGURES])
{
    for (size_t i = 0; i < FIGURES; i++)
        figures[i] = newer[i] ?: figures[i];
}

static bool has_count(const struct reply_event *event)
{
    return event->kind != EVENT_OPENING && !event->is_pending &&
           (event_has(event, MEANS_OUTPUT) || event_has(event, MEANS_TOTAL) ||
            event_has(event, MEANS_ANSWER_OUTPUT) || event_has(event, MEANS_EMBEDDING));
}

static bool has_finished(const struct progress *progress)
{
    return progress->finished && !(progress->candidates & ~progress->finished);
}

static void add_figures(struct progress *progress, const struct reply_event *event)
{
    revise(progress->figures, event->figures);
    revise(progress->iterations, event->iterations);
    revise(progress->side_iterations, event->side_iterations);
    progress->has_input |= event_has(event, MEANS_INPUT) || event_has(event, MEANS_ALL_INPUT);
    progress->text_bytes += event->text_bytes;
    progress->candidates |= event->candidates;
    progress->finished |= event->finished;
}

static void add_event(struct progress *progress, const struct reply_event *event, bool is_body)
{
    enum event_kind kind = event->kind;
    bool fails = kind == EVENT_ERROR || kind == EVENT_FAILURE || event_has(event, MEANS_ERROR);
    bool is_last =
        is_body || kind == EVENT_LAST || kind == EVENT_FAILURE || event_has(event, MEANS_METRICS);
    bool writes = kind == EVENT_OUTPUT || event->text_bytes > 0 || event_has(event, MEANS_ITEM);
    add_figures(progress, event);
    progress->is_open |= kind == EVENT_OPENING || writes;
    progress->has_failed |= fails;
    progress->has_ended |= is_last || kind == EVENT_STOP;
    progress->has_output |= writes;
    progress->may_have_output |= writes || event->finished || (kind == EVENT_UNTYPED && !fails);
    /* Any of these outdates an earlier count. */
    if (writes || fails || is_last || event->candidates || event->finished || has_count(event)) {
        progress->is_counted = has_count(event) && progress->has_input;
        progress->is_closed = has_finished(progress) && !event_has(event, MEANS_CHOICE);
    }
}

static int take_token(struct meter *meter, const struct token *token)
{
    TRY(event_take_token(&meter->event, token));
    if (token->field->meaning != MEANS_EVENT)
        return 0;
    /* Chat Completions ends with "[DONE]", which scans as an array with one literal. */
    if (token->kind == TOKEN_LITERAL && text_equal(token->value, "DONE"))
        meter->progress.has_ended = true;
    if (token->kind == TOKEN_CLOSE && *token->bytes == '}') {
        add_event(&meter->progress, &meter->event, meter->reads_body && meter->scanner.depth == 0);
        meter->event = (struct reply_event){ 0 };
    }
    return 0;
}

void meter_read(struct meter *meter, const char *bytes, size_t len)
{
    for (struct reader input = reader_of(bytes, len); input.left > 0 && !meter->is_skipping;) {
        struct token token;
        if (scan_next(&meter->scanner, &input, &token) == 0 &&
            (!token.field || take_token(meter, &token) == 0))
            continue;
        meter->is_skipping = meter->progress.is_unread = true;
        meter->progress.has_ended |= meter->reads_body;
    }
}

void meter_set_kind(struct meter *meter, enum event_kind kind)
{
    meter->event.kind = kind;
}

void meter_end_text(struct meter *meter)
{
    meter->progress.is_unread |= meter->scanner.depth > 0;
    /* An error of Bedrock's may be all in the headers, with no text. */
    if (meter->event.kind == EVENT_ERROR)
        add_event(&meter->progress, &meter->event, false);
    meter->event = (struct reply_event){ 0 };
    meter->is_skipping = false;
    scan_start(&meter->scanner, meter->fields);
}

void meter_give_up(struct meter *meter)
{
    meter->progress.is_unread = meter->progress.has_ended = true;
}

void meter_end_reply(struct meter *meter)
{
    struct progress *progress = &meter->progress;
    meter_end_text(meter);
    progress->has_ended |= progress->is_refused || has_finished(progress);
    progress->is_at_end = true;
}

static struct token_count normalise(const struct progress *progress)
{
    uint64_t of[FIGURES];
    for (size_t i = 0; i < FIGURES; i++)
        of[i] = MAX(progress->figures[i] + progress->side_iterations[i], progress->iterations[i]);
    uint64_t read = MAX(of[MEANS_EXTRA_READ], of[MEANS_CACHE_READ]);
    uint64_t write = MAX(of[MEANS_EXTRA_WRITE], of[MEANS_CACHE_WRITE]);
    uint64_t input = of[MEANS_INPUT] + of[MEANS_EXTRA_READ] + of[MEANS_EXTRA_WRITE];
    input = MAX(MAX(input, of[MEANS_ALL_INPUT]) + of[MEANS_TOOL_INPUT], read + write);
    /* What the total has beyond its known parts counts as output, which costs the most. */
    uint64_t output = of[MEANS_OUTPUT] + of[MEANS_ANSWER_OUTPUT] + of[MEANS_THOUGHT_OUTPUT];
    output = MAX(input + output, of[MEANS_TOTAL]) - input;
    struct token_count count = { 0 }; /* adding to it keeps each figure within its bounds */
    token_count_add(&count, &(struct token_count){ input, output, read, write });
    return count;
}

static bool is_final(const struct progress *progress, const struct token_count *count)
{
    if (progress->is_refused)
        return progress->has_ended || (progress->has_failed && !progress->may_have_output);
    if (progress->is_unread)
        return false;
    if (progress->has_failed && !progress->may_have_output)
        return true;
    /* Some servers count an answer that they cut short as 0. */
    return progress->is_counted && (progress->is_closed || progress->has_ended) &&
           (count->output > 0 || !progress->has_output);
}

enum usage_state meter_usage(const struct meter *meter, struct token_count *count)
{
    const struct progress *progress = &meter->progress;
    *count = normalise(progress);
    if (is_final(progress, count))
        return USAGE_FINAL;
    /* Some servers end a stream with a count, and send no closing event. */
    struct progress if_whole = *progress;
    if_whole.has_ended = true;
    if (progress->is_at_end && progress->is_counted && is_final(&if_whole, count))
        return USAGE_FINAL_IF_WHOLE;
    uint64_t estimate = howmany(progress->text_bytes, BYTES_FOR_A_TOKEN);
    count->output = MAX(count->output, MIN(estimate, TOKENS_MAX));
    return progress->has_ended ? USAGE_UNREPORTED : USAGE_PARTIAL;
}
