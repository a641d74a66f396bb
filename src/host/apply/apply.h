/* Bringing a box's work to the user, and taking it back. When either fails, nothing was written.
 * If the box is running, the caller holds it still during an apply. */
#pragma once

#include "host/diff/review.h"

struct apply_options {
    struct strlist accept; /* files or subtrees, as selection_tidy leaves them */
    struct strlist exclude;
    bool with_ignored;
    const char *digest; /* or NULL, to go by the box's last diff */
    const char *branch; /* or NULL, for the work tree */
    bool squash;
    bool include_mine;
};

struct apply_outcome {
    struct digest digest;
    size_t files;
    size_t merged; /* with the user's edits */
    size_t excluded;
    size_t gitlinks;  /* submodules' pointers, which only a branch can hold */
    bool has_commits; /* that this did not bring as commits */
    char *branch;     /* that an undo removed */
    /* After a refusal, "PATH: why" for each file that stands in the way, fit for a terminal. */
    struct strlist blockers;
    /* After a refusal for hazards, their paths as they are, and the reasons. */
    struct strmap hazards;
    /* The files that the user had renamed, and that were merged under their new names. */
    struct strmap followed;
};

void apply_options_free(struct apply_options *options);
void apply_outcome_free(struct apply_outcome *outcome);

/* Rewrites each of PATHS as a path from the top of WORKSPACE, with "" for all of it. -EINVAL if one
 * lies outside. */
int selection_tidy(struct strlist *paths, const char *workspace, struct error *err);
/* To exclude either half of a rename is to exclude both. */
bool apply_excludes(const struct apply_options *options, const struct change *change);
/* True for a hazard that is neither accepted nor excluded. */
bool apply_must_ask(const struct apply_options *options, const struct change *change);

/* -EPERM for hazards, -ESTALE if the box is not as it was reviewed, -EEXIST for a conflict. */
int workspace_apply(const struct state *state, const struct box *box,
                    const struct apply_options *options, struct apply_outcome *outcome,
                    struct error *err);
/* -ENOENT if there is nothing to undo, -EEXIST if it would lose later edits. */
int workspace_undo(const struct state *state, const struct box *box, struct apply_outcome *outcome,
                   struct error *err);

/* Gives a file with what `git log` prints, with these ARGUMENTS, for the commits that a branch
 * would get from the box. Its bytes are the box's. */
int branch_log(struct review *review, const struct strlist *arguments, struct error *err);

/* The rest is shared by the files that do it. */

/* Fails, naming them, if any of CHANGES must be asked about. */
int apply_refuse_hazards(const struct apply_options *options, const struct changes *changes,
                         struct apply_outcome *outcome, struct error *err);
/* RECORD has its digest and what is taken. */
int branch_create(struct review *review, const struct apply_options *options,
                  struct apply_record *record, struct apply_outcome *outcome, struct error *err);
int branch_remove(const struct state *state, const struct box *box, size_t number,
                  const struct apply_record *record, struct error *err);
