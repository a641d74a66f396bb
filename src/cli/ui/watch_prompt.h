/* The question at the foot of `cordon watch`, and the keys that answer it.
 *
 * A key only ever answers the request that is on the screen, by its id. Two rules keep a key that
 * was meant for one request from landing on the next:
 * - A request takes no key until it has been on the screen for a second with the keyboard still.
 * - If it goes without an answer from this keyboard, the next one waits for Enter. */
#pragma once

#include "host/state/state.h"
#include "lib/base/json.h"

struct prompt {
    const struct state *state;
    json_t *requests; /* all that are held */
    json_t *shown;    /* or NULL */
    size_t next;      /* which of them to show next */
    enum {
        PROMPT_SETTLING,
        PROMPT_LIVE,
        PROMPT_GONE
    } phase; /* of the shown request */
    uint64_t settles_at;
    size_t rows_drawn;
    bool fits; /* all of the shown request is on the screen */
};

void prompt_close(struct prompt *prompt);
/* Asks the boxes what they hold. */
int prompt_refresh(struct prompt *prompt, struct error *err);
/* True if a request waits to be drawn, or to be drawn again with its keys. */
bool prompt_is_due(const struct prompt *prompt);
void prompt_erase(struct prompt *prompt, struct buf *screen);
void prompt_draw(struct prompt *prompt, struct buf *screen);
/* Acts on what one read of the keyboard gave. -ECANCELED if the user quits; any other failure is
 * of the answer alone. */
int prompt_take_keys(struct prompt *prompt, const char *keys, size_t len, struct error *err);
