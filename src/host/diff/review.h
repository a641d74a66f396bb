/* A box's changes, frozen under a digest: what `diff` shows, and all that `apply` can write.
 * If the box is running, the caller holds it still while a review is opened. */
#pragma once

#include "host/diff/change_scan.h"
#include "host/diff/scratch.h"
#include "host/state/workspace_lock.h"

struct digest {
    char text[2 * HASH_BYTES + 1];
};

struct review {
    const struct state *state;
    const struct box *box;
    bool with_ignored;
    struct change_scan scan;
    struct digest digest;
    int64_t time; /* of the survey, by the file system's clock */
    struct origin origin;
    struct history history;
    struct scratch scratch;
    struct contents contents;
    int hold;         /* keeps the box from being removed */
    bool has_renames; /* they have been looked for */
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
/* The same, for a caller that already has the workspace's turn. */
int review_open_locked(const struct state *state, const struct box *box, bool with_ignored,
                       struct review *review, struct error *err);
/* The digest and the number of files that `cordon diff` would show now. It does not count as the
 * user having seen them. */
int review_digest(const struct state *state, const struct box *box, struct digest *digest,
                  size_t *files, struct error *err);

/* Fills in each change's `partner`. */
int review_find_renames(struct review *review, struct error *err);
/* The same for another sorted list, whose contents the review has. */
int renames_find(struct review *review, struct changes *changes, struct error *err);
/* Fills in each change's `hazard` and `hides_text`. */
void review_find_hazards(struct review *review);
/* What the hazard of one of the changes would be at another PATH. */
const char *review_hazard_at(const struct review *review, const struct change *change,
                             const char *path);
/* Keeps the changes in PATHS, or all if that is empty, less those in EXCLUDED. The digest
 * becomes that of the rest, so that it cannot vouch for more. */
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
/* The object that `cordon diff --json` prints. */
int review_describe(struct review *review, json_t **description, struct error *err);

enum patch_form {
    PATCH_WHOLE,       /* for `git apply` */
    PATCH_READABLE,    /* binaries are only named, unless they hide text */
    PATCH_HIDDEN_TEXT, /* only those that do */
    PATCH_TEXT,        /* all but large binaries as text */
    PATCH_STAT,
};

/* Gives a file, at its start, with the patch of every change, or with that of ONLY if it is not
 * NULL. Its bytes are the box's: escape them for a terminal. A change that cannot be shown gets an
 * obstacle. */
int review_patch(struct review *review, enum patch_form form, const struct change *only,
                 struct error *err);

/* Records that the user has been shown this. A later apply refuses anything else. */
int review_mark_seen(const struct review *review, struct error *err);
/* Appends the paths at which the box differs from its last diff, if it has had one. What that diff
 * could not show gets its obstacle again. */
int review_find_unseen(struct review *review, struct strlist *paths, struct error *err);
/* -ESTALE if the box has another commit checked out than at its last diff. */
int review_refuse_moved_head(const struct review *review, struct error *err);
/* For an undo: what was once applied has been seen, though later diffs no longer showed it. */
int seen_include(const struct box *box, struct changes *taken, struct error *err);
