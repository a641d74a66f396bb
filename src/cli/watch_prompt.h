/* The question at the foot of `cordon watch`, and the keys that answer it.
 *
 * A key only ever answers the request that is on the screen, by its id. When that request goes,
 * for whatever reason, nothing is asked until the keyboard has been still for a second, so a key
 * that was meant for it cannot land on the next. */
#pragma once

#include "base/json.h"
#include "store/state.h"

struct prompt {
    const struct state *state;
    json_t *requests; /* all that are held */
    json_t *shown;    /* or NULL */
    size_t next;      /* which of them to show when the pause ends */
    uint64_t paused_until;
    size_t rows_drawn;
    bool fits; /* all of the shown request is on the screen */
};

void prompt_close(struct prompt *prompt);
/* Asks the boxes what they hold. */
int prompt_refresh(struct prompt *prompt, struct error *err);
/* True if the pause is over and a request waits to be drawn. */
bool prompt_is_due(const struct prompt *prompt);
void prompt_erase(struct prompt *prompt, struct buf *screen);
void prompt_draw(struct prompt *prompt, struct buf *screen);
/* Acts on what one read of the keyboard gave. -ECANCELED if the user quits; any other failure is
 * of the answer alone. */
int prompt_take_keys(struct prompt *prompt, const char *keys, size_t len, struct error *err);
