/* Boxes that were made for a client. Each has served.json in its folder, and a client reaches no
 * other box. docs/reference/serve.md gives the format. */
#pragma once

#include "services/serve/config.h"

struct served {
    struct box box;
    json_t *record; /* NULL if it was not made under this offer */
};

#define SERVED_INIT ((struct served){ BOX_INIT })
#define AUTO_SERVED AUTO(served_close)

void served_close(struct served *served);

struct order {
    const char *workspace; /* one of the offer's, or NULL for an empty one */
    json_t *wishes;        /* as narrow_policy takes them, or NULL */
    json_t *record;        /* "env", "metadata", "template" and "deadline", each optional */
};

/* -EUSERS if there are as many boxes as the offer allows. */
int served_create(const struct offer *offer, const struct order *order, struct served *served,
                  struct error *err);
/* Makes RECORD, which this adds to, the record of a running box, and puts its deadline in force. */
int served_mark(const struct offer *offer, struct served *served, json_t *record,
                struct error *err);
/* Makes it an ordinary box, which no client reaches. */
void served_release(const struct served *served);

/* Unless ANY_BOX, other boxes than the offer's own do not exist: -ENOENT. WORD is a name or a whole
 * id. */
int served_find(const struct offer *offer, const char *word, bool any_box, struct served *served,
                struct error *err);
typedef int served_visitor(void *context, struct served *served, struct error *err);
/* Every box, newest first, with those that wait in a pool. */
int served_each(const struct offer *offer, served_visitor *visit, void *context, struct error *err);

static inline bool served_is_spare(const struct served *served)
{
    return json_object_get(served->record, "spare");
}

/* What `cordon ps --json` says, with "served", "metadata" and "deadline". */
json_t *served_describe(const struct served *served);

/* Seconds since 1970, rounded up. */
json_int_t deadline_in(json_int_t seconds);
/* The box's monitor enforces it, whether or not a server runs. */
int served_set_deadline(struct served *served, json_int_t deadline, struct error *err);
/* Stops the box and removes it. Unless FORCE, one that holds unapplied work stays: -EBUSY. */
int served_remove(struct served *served, bool force, struct error *err);
/* Removes E2B's sandboxes that have stopped and are past their deadline, as E2B would. */
int served_remove_expired(const struct offer *offer, struct error *err);
