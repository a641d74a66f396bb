#include "confined/inspector/reply_event.h"

#include "lib/base/text.h"
#include "lib/base/units.h"

#include <sys/param.h>

/* Every later index shares this one's bit, and so is never taken to have finished. */
#define INDEX_MAX 63

static void end_iteration(struct reply_event *event)
{
    for (size_t i = 0; i < FIGURES; i++) {
        uint64_t figure = event->item.figures[i];
        event->iterations[i] = MIN(event->iterations[i] + figure, TOKENS_MAX);
        if (!event->item.is_main)
            event->side_iterations[i] = MIN(event->side_iterations[i] + figure, TOKENS_MAX);
    }
}

static void end_candidate(struct reply_event *event)
{
    uint64_t bit = (uint64_t)1 << MIN(event->item.index, INDEX_MAX);
    event->candidates |= bit;
    if (event->item.is_finished && event->item.index < INDEX_MAX)
        event->finished |= bit;
}

static void take_brace(struct reply_event *event, enum meaning meaning, bool opens)
{
    if (meaning != MEANS_ITERATION && meaning != MEANS_CANDIDATE)
        return;
    if (!opens && meaning == MEANS_ITERATION)
        end_iteration(event);
    if (!opens && meaning == MEANS_CANDIDATE)
        end_candidate(event);
    event->item = (struct event_item){ .is_iteration = opens && meaning == MEANS_ITERATION,
                                       .is_candidate = opens && meaning == MEANS_CANDIDATE };
}

static int take_figure(struct reply_event *event, enum meaning meaning, const char *value)
{
    uint64_t *figures = event->item.is_iteration ? event->item.figures : event->figures;
    uint64_t figure;
    if (parse_number(value, TOKENS_MAX, &figure) < 0)
        return -EBADMSG;
    figures[meaning] = MAX(figures[meaning], figure);
    return 0;
}

static void take_finish(struct reply_event *event, const char *reason)
{
    if (!reason[0] || text_equal(reason, "0") || text_ends_with(reason, "_UNSPECIFIED"))
        return;
    if (event->item.is_candidate)
        event->item.is_finished = true;
    else
        event->finished |= 1;
}

static int take_value(struct reply_event *event, enum meaning meaning, const char *value)
{
    if (meaning > MEANS_NOTHING && meaning < FIGURES)
        return take_figure(event, meaning, value);
    if (meaning == MEANS_INDEX && parse_number(value, UINT32_MAX, &event->item.index) < 0)
        return -EBADMSG;
    if (meaning == MEANS_TYPE)
        event->kind = event_kind_of(value);
    if (meaning == MEANS_STATUS)
        event->is_pending = text_equal(value, "queued") || text_equal(value, "in_progress");
    if (meaning == MEANS_FINISH)
        take_finish(event, value);
    if (meaning == MEANS_ITERATION_TYPE)
        event->item.is_main = text_equal(value, "message") || text_equal(value, "fallback_message");
    return 0;
}

int event_take_token(struct reply_event *event, const struct token *token)
{
    enum meaning meaning = (enum meaning)token->field->meaning;
    bool is_brace = (token->kind == TOKEN_OPEN && *token->bytes == '{') ||
                    (token->kind == TOKEN_CLOSE && *token->bytes == '}');
    bool is_value = token->kind == TOKEN_STRING ||
                    (token->kind == TOKEN_LITERAL && !text_equal(token->value, "null"));
    if (token->kind == TOKEN_TEXT && meaning == MEANS_TEXT)
        event->text_bytes += token->len;
    if (is_brace && meaning > MEANS_NOTHING && meaning < FIGURES)
        return -EBADMSG;
    if ((is_brace || is_value) && !event->item.is_iteration)
        event->meanings |= (uint64_t)1 << meaning;
    if (is_brace)
        take_brace(event, meaning, token->kind == TOKEN_OPEN);
    return is_value ? take_value(event, meaning, token->value) : 0;
}
