/* Makes a box's copy of the workspace (snapshot.h), and mounts the copy in the box's root. */
#pragma once

#include "host/state/box.h"
#include "lib/confine/root_plan.h"
#include "lib/policy/policy.h"

/* Gives a new box its copy, or an empty folder if it has no snapshot. ROOT is the workspace, as
 * state_open_shareable opened it. Hidden paths are appended to HIDDEN. The process has
 * one thread again when this returns. */
int workspace_create(const struct state *state, const struct box *box, int root,
                     const struct policy *policy, bool with_layers, struct strlist *hidden,
                     struct error *err);
/* Adds the copy, its layers and git's objects to the plan, at each start. */
int workspace_plan(const struct state *state, const struct box *box, const struct policy *policy,
                   struct root_plan *plan, struct error *err);

/* For a later start. Fails if POLICY hides a file that the box was given under STORED. */
int workspace_check_newly_hidden(const struct box *box, const struct policy *stored,
                                 const struct policy *policy, struct error *err);
/* Warns about each files.hide pattern from the policy FILE that matches nothing in WORKSPACE. */
void workspace_warn_unmatched_patterns(const char *workspace, const struct policy *policy,
                                       const char *file);

/* Finishes interrupted removals of boxes, and deletes the packs of unused repositories. */
void workspace_sweep(const struct state *state);
