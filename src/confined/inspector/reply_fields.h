/* Where the replies of each model protocol have their counts of tokens, their text and their end.
 */
#pragma once

#include "confined/inspector/reply_scan.h"
#include "lib/policy/policy.h"

enum meaning {
    MEANS_NOTHING,

    /* Figures. */
    MEANS_INPUT,       /* less the next two, where a provider has those */
    MEANS_EXTRA_READ,  /* from the cache */
    MEANS_EXTRA_WRITE, /* to the cache */
    MEANS_ALL_INPUT,
    MEANS_TOOL_INPUT, /* to add to either kind of input */
    MEANS_CACHE_READ, /* this and the next are parts of the input */
    MEANS_CACHE_WRITE,
    MEANS_OUTPUT,
    MEANS_ANSWER_OUTPUT, /* this and the next are the parts of the output */
    MEANS_THOUGHT_OUTPUT,
    MEANS_TOTAL,
    FIGURES,

    MEANS_EVENT = FIGURES, /* the top: a whole body, or one event of a stream */
    MEANS_TYPE,
    MEANS_STATUS,
    MEANS_ERROR,
    MEANS_TEXT,      /* that the model wrote */
    MEANS_ITEM,      /* of the output */
    MEANS_EMBEDDING, /* an answer that has no tokens */
    MEANS_METRICS,   /* only the last event has them */
    MEANS_CANDIDATE, /* one of several answers that are streamed side by side */
    MEANS_CHOICE,    /* the same, but a count beside it may be of this answer alone */
    MEANS_INDEX,
    MEANS_FINISH,    /* why the answer, or this one of them, ended */
    MEANS_ITERATION, /* one of the calls of a model that a request made, with figures of its own */
    MEANS_ITERATION_TYPE,
};

enum event_kind {
    EVENT_UNTYPED,
    EVENT_IDLE,    /* it says nothing about the answer */
    EVENT_OPENING, /* it comes before any output */
    EVENT_OUTPUT,
    EVENT_STOP,    /* the end, which follows the count */
    EVENT_LAST,    /* the end, with the count if there is one */
    EVENT_FAILURE, /* the same, for an answer that failed */
    EVENT_ERROR,
};

const struct field *reply_fields_of(enum protocol protocol);
enum event_kind event_kind_of(const char *type);
