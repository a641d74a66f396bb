/* Removed boxes, trash/ID in the state folder. A box's whole folder moves there, and the folder's
 * modification time records when it was removed. */
#pragma once

#include "host/state/box.h"

#define TRASH_DAYS 7
#define TRASH_SECONDS (TRASH_DAYS * 24 * 3600)

/* The caller must have claimed BOX. */
int trash_put(const struct state *state, struct box *box, struct error *err);
/* As box_each. */
int trash_each(const struct state *state, box_visitor *visit, void *context, struct error *err);
time_t trash_time(const struct box *box);
/* WORD is an id prefix or a name. Of several boxes with that name, finds the last removed. */
int trash_find(const struct state *state, const char *word, struct box *box, struct error *err);
/* If its name is in use by now, the box gets a new one. */
int trash_restore(const struct state *state, struct box *box, struct error *err);
int trash_delete(const struct state *state, struct box *box, struct error *err);
/* Deletes the boxes that were removed over TRASH_DAYS ago, and finishes interrupted deletions. */
void trash_expire(const struct state *state);
