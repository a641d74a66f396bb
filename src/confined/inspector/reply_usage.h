/* Follows a model's answer from event to event, and knows its usage so far.
 *
 * The box influences what a model writes, and it gains from a final count that is too low. So a
 * count is final only if the answer is over, no output came after the count, and every event could
 * be read. Otherwise the broker charges the most that the request may have used. */
#pragma once

#include "confined/inspector/reply_event.h"
#include "lib/link/inspector.h"
#include "lib/policy/token_count.h"

struct progress {
    bool is_open;    /* some event of it has come */
    bool is_unread;  /* something in it could not be read */
    bool has_failed; /* the provider has said so */
    bool has_ended;

    /* The rest is private. */
    bool is_refused; /* by its HTTP status */
    bool may_have_output, has_output;
    bool has_input;
    bool is_counted; /* the figures cover all output so far */
    bool is_closed;  /* and they came when no more was to come */
    bool is_at_end;  /* no more bytes will come */
    uint64_t figures[FIGURES], iterations[FIGURES], side_iterations[FIGURES];
    uint64_t text_bytes;
    uint64_t candidates, finished;
};

struct meter {
    struct progress progress;
    bool reads_body; /* set by the owner: the text is a whole body, not an event of a stream */

    /* The rest is private. */
    const struct field *fields;
    struct scanner scanner;
    struct reply_event event;
    bool is_skipping;
};

void meter_start(struct meter *meter, enum protocol protocol, unsigned status);
/* Takes the next piece of a JSON text. An event counts as soon as its last brace is read. */
void meter_read(struct meter *meter, const char *bytes, size_t len);
/* For a framing that gives the type of the event whose text comes next. */
void meter_set_kind(struct meter *meter, enum event_kind kind);
void meter_end_text(struct meter *meter);
/* For a reply of which no more can be read. */
void meter_give_up(struct meter *meter);
void meter_end_reply(struct meter *meter);

enum usage_state meter_usage(const struct meter *meter, struct token_count *count);
