/* The inside of `apply --branch`. The box's commits are checked and completed in a scratch
 * repository, and only a pack that git has verified there reaches the user's. */
#pragma once

#include "workspace/apply.h"
#include "workspace/repository.h"

struct branching {
    struct review *review;
    const struct apply_options *options;
    struct repository user;
    char *user_objects;
    struct box_git box_git;
    struct git git; /* in the scratch repository, which borrows the lent objects and the user's */
    char tip[OBJECT_ID_MAX + 1]; /* so far; "" while there is no commit */
};

/* Runs git in the scratch repository for the object id that it prints. */
int branching_id(const struct branching *branching, const char *const *arguments,
                 char id[OBJECT_ID_MAX + 1], struct error *err);
/* Lists what each of the box's commits changes, and all of them together. A path may come several
 * times, and a version's hash is git's. */
int branching_touched(const struct branching *branching, struct changes *touched,
                      struct error *err);
/* Commits the rest of the box's work, if there is any, and moves the tip. TAKEN loses what a
 * branch cannot hold. */
int branching_commit_rest(struct branching *branching, struct changes *taken, struct error *err);
/* Takes the box's commits into the scratch repository, and gives the one that it has checked out.
 */
int branching_fetch(struct branching *branching, char head[OBJECT_ID_MAX + 1], struct error *err);
int branching_refuse_hazards(const struct branching *branching, struct apply_outcome *outcome,
                             struct error *err);
/* Writes the scratch file NAME, a pack of what the tip needs beyond KNOWN, and gives it open. */
int branching_pack(const struct branching *branching, const struct git *from,
                   const struct strlist *known, const char *name, struct error *err);
