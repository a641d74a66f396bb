/* Boxes that were made for a client. Each has served.json in its folder, and a client reaches no
 * other box. docs/internals/formats.md gives the format. */
#pragma once

#include "services/serve/config.h"

struct served {
    struct box box;
    json_t *record; /* NULL if the box was not made for this server's clients */
};

#define SERVED_INIT ((struct served){ BOX_INIT })
#define AUTO_SERVED AUTO(served_close)

void served_close(struct served *served);

struct box_spec {
    const char *workspace; /* one of the config's workspaces, or NULL for an empty one */
    json_t *restrictions;  /* as narrow_policy takes them, or NULL */
    json_t *record;        /* "env", "metadata", "template" and "deadline", each optional */
};

/* -EUSERS if there are already `boxes_max` boxes. */
int served_create(const struct serve_config *config, const struct box_spec *spec,
                  struct served *served, struct error *err);
/* Gives a running spare box to a client: completes and saves RECORD, and enforces its deadline. */
int served_assign(const struct serve_config *config, struct served *served, json_t *record,
                  struct error *err);
/* Removes the box's record, after which no client reaches the box. */
void served_release(const struct served *served);

/* WORD is a name or a whole id. Unless ANY_BOX, a box not made for a client gives -ENOENT. */
int served_find(const struct serve_config *config, const char *word, bool any_box,
                struct served *served, struct error *err);
typedef int served_visitor(void *context, struct served *served, struct error *err);
/* Visits every box, newest first, including the pool's spare boxes. */
int served_each(const struct serve_config *config, served_visitor *visit, void *context,
                struct error *err);

static inline bool served_is_spare(const struct served *served)
{
    return json_object_get(served->record, "spare");
}

/* What `cordon ps --json` says, with "served", "metadata" and "deadline". */
json_t *served_describe(const struct served *served);

/* Seconds since 1970, rounded up. */
json_int_t deadline_in(json_int_t seconds);
/* The box's monitor enforces the deadline, whether or not a server runs. */
int served_set_deadline(struct served *served, json_int_t deadline, struct error *err);
/* Stops the box and removes it. Unless FORCE, a box with unapplied work stays: -EBUSY. */
int served_remove(struct served *served, bool force, struct error *err);
/* Removes E2B's sandboxes that have stopped and are past their deadline, as E2B would. */
int served_remove_expired(const struct serve_config *config, struct error *err);
