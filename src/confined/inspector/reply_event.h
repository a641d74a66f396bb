/* Gathers what one event of a model's stream, or one whole body, says about the answer. */
#pragma once

#include "confined/inspector/reply_fields.h"

/* Each array of figures is indexed by their meanings. A figure that is missing is 0. */
struct reply_event {
    enum event_kind kind;
    uint64_t meanings; /* a bit for each that it has */
    uint64_t figures[FIGURES];
    uint64_t iterations[FIGURES];      /* the sum of them all */
    uint64_t side_iterations[FIGURES]; /* and of those that `figures` leaves out */
    uint64_t text_bytes;
    uint64_t candidates, finished; /* a bit for each index */
    bool is_pending;               /* the answer goes on in the background */

    /* The iteration or candidate that is being read. */
    struct event_item {
        uint64_t figures[FIGURES];
        uint64_t index;
        bool is_iteration, is_main, is_candidate, is_finished;
    } item;
};

static inline bool event_has(const struct reply_event *event, enum meaning meaning)
{
    return event->meanings >> meaning & 1;
}

/* -EBADMSG for a figure that is not a count. */
int event_take_token(struct reply_event *event, const struct token *token);
