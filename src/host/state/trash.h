/* Removed boxes, trash/ID in the state folder. A box's folder moves there whole, and its time of
 * modification is the time of the removal. */
#pragma once

#include "host/state/box.h"

#define TRASH_DAYS 7
#define TRASH_SECONDS (TRASH_DAYS * 24 * 3600)

/* BOX is claimed. */
int trash_put(const struct state *state, struct box *box, struct error *err);
/* As box_each. */
int trash_each(const struct state *state, box_visitor *visit, void *context, struct error *err);
time_t trash_time(const struct box *box);
/* WORD is a name, for the last box that was removed under it, or an id prefix. */
int trash_find(const struct state *state, const char *word, struct box *box, struct error *err);
/* If its name is in use by now, the box gets a new one. */
int trash_restore(const struct state *state, struct box *box, struct error *err);
int trash_delete(const struct state *state, struct box *box, struct error *err);
/* Deletes what has been there for TRASH_DAYS, and finishes deletions that were interrupted. */
void trash_expire(const struct state *state);
