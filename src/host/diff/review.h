/* A box's changes, frozen under a digest: what `diff` shows, and all that `apply` can write. If the
 * box is running, the caller pauses it while a review is opened. review.c runs these steps:
 *   change_scan.c  has cordon-changes list the changes; change_scan_git.c adds the box's index
 *   renames.c      pairs deleted with added files, using git (import.c) in a scratch.c folder
 *   hazards.c      marks what the host may later run; text_check.c finds text in binaries
 *   patch.c        has git write the patch; patch_binary.c encodes large binaries
 *   box_proposal.c reads the title and the body that the box gave its work
 *   last_diff.c    records what the user was shown, so that an apply can refuse anything else */
#pragma once

#include "host/diff/change_scan.h"
#include "host/diff/scratch.h"
#include "host/state/workspace_lock.h"
#include "lib/changeset/proposal.h"

struct digest {
    char text[2 * HASH_BYTES + 1];
};

struct review {
    const struct state *state;
    const struct box *box;
    bool with_ignored;
    struct change_scan scan;
    struct proposal proposal;
    struct digest digest;
    int64_t time; /* of the scan, by the file system's clock */
    struct origin origin;
    struct history history;
    struct scratch scratch;
    struct contents contents;
    int hold;         /* keeps the box from being removed */
    bool has_renames; /* review_find_renames has run */
    bool has_hazards;
};

#define REVIEW_INIT                                                                 \
    {                                                                               \
        .scratch = { .dir = -1, .lock = -1 }, .contents = CONTENTS_INIT, .hold = -1 \
    }

void review_close(struct review *review);
/* Lets the box be removed. The list of changes stays, but not their contents. */
void review_release(struct review *review);
int review_open(const struct state *state, const struct box *box, bool with_ignored,
                struct review *review, struct error *err);
/* As review_open, for a caller that already holds the workspace lock. */
int review_open_locked(const struct state *state, const struct box *box, bool with_ignored,
                       struct review *review, struct error *err);
/* The first half of that, for a caller that then lists the changes itself, and sets the digest. */
int review_begin(const struct state *state, const struct box *box, struct review *review,
                 struct error *err);
int review_set_digest(struct review *review, struct error *err);
/* Moves the review's new pack from its scratch folder to the folder PACKS, for good. */
int review_keep_pack(const struct review *review, int packs, struct error *err);
/* The digest and the number of files that `cordon diff` would show now. The last diff stays. */
int review_digest(const struct state *state, const struct box *box, struct digest *digest,
                  size_t *files, struct error *err);

/* Fills in each change's `partner`. */
int review_find_renames(struct review *review, struct error *err);
/* Fills in `partner` in another sorted list, whose contents the review has. */
int renames_find(struct review *review, struct changes *changes, struct error *err);
/* Fills in each change's `hazard` and `hides_text`. */
void review_find_hazards(struct review *review);
/* What the hazard of one of the changes would be at another PATH. */
const char *review_hazard_at(const struct review *review, const struct change *change,
                             const char *path);
/* Keeps the changes in PATHS (all, if that is empty), except those in EXCLUDED. The digest is
 * computed again, so that it cannot approve changes that were not shown. */
int review_narrow(struct review *review, const struct strlist *paths,
                  const struct strlist *excluded, struct error *err);
/* True if PATHS cover the change, or the other half of its rename. */
bool change_is_within(const struct strlist *paths, const struct change *change);
/* False for what is left out, and for the old half of a rename. */
bool change_is_listed(const struct change *change);
/* "added", "modified", "deleted" or "renamed". */
const char *change_status(const struct change *change);
/* The hazard of a listed change, or of the other half of its rename. */
const char *change_hazard(const struct change *change);
/* Says one line: BEFORE, the path, and WHY. */
void say_of_path(const char *before, const char *path, const char *why);
/* The object that `cordon diff --json` prints. */
int review_describe(struct review *review, json_t **description, struct error *err);

/* Leaves PROPOSAL empty if the box has none. */
int box_proposal_load(const struct box *box, struct proposal *proposal, struct error *err);
/* {"title", "body"}, or null. */
json_t *proposal_describe(const struct proposal *proposal);
void say_proposal(const struct proposal *proposal);

enum patch_form {
    PATCH_WHOLE,       /* for `git apply` */
    PATCH_READABLE,    /* binaries are only named, unless they hide text */
    PATCH_HIDDEN_TEXT, /* only the binaries that hide text */
    PATCH_TEXT,        /* all but large binaries as text */
    PATCH_STAT,
};

/* Gives a file, rewound, with the patch of every change, or of ONLY if that is not NULL. The bytes
 * come from the box: escape them for a terminal. A change that cannot be shown gets an omission. */
int review_patch(struct review *review, enum patch_form form, const struct change *only,
                 struct error *err);

/* Records that the user has been shown this review. A later apply refuses anything else. */
int review_save_last_diff(const struct review *review, struct error *err);
/* Appends the paths at which the box differs from its last diff, if it has had one. A change that
 * was omitted from that diff is omitted again. */
int review_find_unreviewed(struct review *review, struct strlist *paths, struct error *err);
/* -ESTALE if the box has another commit checked out, or another proposal, than at its last diff. */
int review_refuse_stale_branch(const struct review *review, struct error *err);
/* For an undo: adds TAKEN to the last diff, since the user reviewed it before applying it. */
int last_diff_add(const struct box *box, struct changes *taken, struct error *err);
/* The box's HEADs whose commits the user has been shown in full, and the digests of such diffs. */
int shown_commits_load(const struct box *box, struct strlist *heads, struct error *err);
int shown_commits_add(const struct box *box, const char *head, struct error *err);
