/* Answers that outlast a run. docs/approvals.md gives the formats. */
#pragma once

#include "store/box.h"

/* What a box's policy cannot say of it; kept in the box's folder, so it dies with the box. */
struct box_standing {
    bool has_read_source;
    json_t *traffic; /* an array of grants: traffic that would ask, and was approved */
};

int box_standing_read(const struct box *box, struct box_standing *standing, struct error *err);
int box_standing_write(const struct box *box, const struct box_standing *standing,
                       struct error *err);

/* What was approved with --always: an array of {"id","time","summary","grant"}, oldest first. */
int workspace_grants_read(const struct state *state, const char *workspace, json_t **entries,
                          struct error *err);
/* Takes ENTRY, which replaces any that has the same grant. */
int workspace_grants_add(const struct state *state, const char *workspace, json_t *entry,
                         struct error *err);
/* -ENOENT if there is no such entry. */
int workspace_grants_remove(const struct state *state, const char *workspace, const char *id,
                            struct error *err);
