/* Applies a box's work to the user's tree or a branch, and undoes that. A failure writes nothing.
 * If the box is running, the caller pauses it. apply.c opens a review, and runs these steps:
 *   selection.c    applies --exclude and --accept, and refuses hazards that are not accepted
 *   merge.c        merges each change with the user's edits, following their renames (moved.c)
 *   steps.c        turns the result into a list of steps, including those for folders
 *   journal.c      makes the steps all or nothing; staging.c and attributes.c write the files
 *   transaction.c  records the outcome in the audit log
 * An undo starts at steps.c. For --branch, branch.h lists what replaces the middle three. */
#pragma once

#include "host/diff/review.h"
#include "host/git/git_formats.h"

struct apply_options {
    struct strlist accept; /* files or subtrees, as selection_tidy leaves them */
    struct strlist exclude;
    bool with_ignored;
    const char *digest; /* or NULL, to compare with the box's last diff */
    const char *branch; /* or NULL, for the work tree */
    bool squash;
    bool include_mine;
    bool is_for_push; /* the branch may have only commits that the user has been shown */
};

struct apply_outcome {
    struct digest digest;
    size_t files;
    size_t merged; /* with the user's edits */
    size_t excluded;
    size_t gitlinks;                /* submodules' pointers, which only a branch can hold */
    bool has_commits;               /* the box has commits that were not applied as commits */
    char *branch;                   /* that an undo removed, or moved back to `previous` */
    struct object_id tip, previous; /* of the branch, after and before this apply; or "" */
    struct proposal proposal;
    bool has_unread_commits; /* the reason for a refusal */
    char pushed[256];        /* the remote that keeps what an undo took back, or "" */
    /* After a refusal, "PATH: why" for each file that caused it, escaped for a terminal. */
    struct strlist blockers;
    /* After a refusal for hazards, their unescaped paths and the reasons. */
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

/* Loads the box's last apply to the branch NAME with a number below BEFORE, and gives that number.
 * Gives 0 if there is none. */
int branch_find_round(const struct box *box, const char *name, size_t before,
                      struct apply_record *record, struct error *err);

/* The rest is internal to this folder. */

/* Fails, naming the paths, if apply_must_ask is true for any of CHANGES. */
int apply_refuse_hazards(const struct apply_options *options, const struct changes *changes,
                         struct apply_outcome *outcome, struct error *err);
/* The caller has filled in RECORD's `digest` and `taken`. */
int branch_create(struct review *review, const struct apply_options *options,
                  struct apply_record *record, struct apply_outcome *outcome, struct error *err);
int branch_remove(const struct state *state, const struct box *box, size_t number,
                  const struct apply_record *record, struct error *err);
