/* The inside of `apply --branch`. The branch is built in a scratch repository, and only a pack that
 * git has verified there reaches the user's. The steps and their files:
 *
 *   branch_commits.c     fetches the box's commits, and lists what they carry
 *   branch_tree.c        builds the last tree from the user's commit and the frozen diff alone
 *   branch_filters.c     runs the user's filters, and brings LFS objects
 *   branch_history.c     tells what the user had published from what they had not
 *   branch_replay.c      makes the commits again where a path is excluded or filtered
 *   branch_check.c       refuses whatever the finished commits carry and the diff does not show
 *   branch_submodules.c  refuses a pointer to a commit that only the box has
 *   branch.c             goes through those, and delivers the pack and the ref */
#pragma once

#include "host/apply/apply.h"
#include "host/git/repository.h"

/* The paths that have a filter, in order. */
struct filters {
    struct buf listing;
    struct filtered_path *paths;
    size_t count;
};

/* What the commits of a branch hold that neither their parents nor the user's commit do. A path
 * may come several times, and the versions are git's. */
struct carried {
    struct changes own;       /* by the commits that the user does not have */
    struct changes inherited; /* by those too that lie on the user's other local branches */
};

struct branching {
    struct review *review;
    const struct apply_options *options;
    struct repository user;
    char *user_objects;
    char *filtered_objects; /* what the user's git wrote in the scratch folder */
    struct box_git box_git;
    struct git git; /* in the scratch repository, which borrows those and the lent objects */
    struct strmap settings;

    struct object_id start;     /* the user's commit when the box started, or the empty tree */
    struct changes start_files; /* all that is in it */
    struct object_id tip;       /* so far; "" while there is no commit */

    struct changes base;
    struct strlist excluded; /* with the other halves of renames */
    struct changes shown;    /* from the box's start to its end, as its diffs showed it */
    struct changes ends;     /* from `start` to the box's own last commit, in git's versions */
    struct changes mine;     /* from `start` to what the user had not committed, likewise */
    struct changes last;     /* from `start` to the finished tip, likewise */
    struct changes upstream; /* the ends that come from the user's remotes, and no diff can show */
    struct filters filters;  /* by the attributes at the box's start */
    struct filters end_filters;
    struct strmap stored; /* from "ID PATH" of a blob under a filter to its id as it is stored */
};

void carried_free(struct carried *carried);
void filters_free(struct filters *filters);

/* Runs git in the scratch repository for the object id that it prints. INPUT may be NULL. */
int branching_id(const struct branching *branching, const char *const *arguments,
                 const struct buf *input, struct object_id *id, struct error *err);
/* Appends what `diff-tree -z` prints with these ARGUMENTS, and sorts the list. */
int branching_compare(const struct branching *branching, const char *const *arguments,
                      const struct buf *input, struct changes *list, struct error *err);
int branching_open_scratch(struct branching *branching, struct error *err);
/* Takes the box's commits into the scratch repository, and makes its HEAD the tip. */
int branching_fetch(struct branching *branching, struct error *err);
/* Appends the user's commit and their remotes' tips, and WITH_LOCAL their branches and tags. */
int branching_known_tips(const struct branching *branching, bool with_local, struct strlist *tips);
/* Appends the revisions that select the tip's commits beyond those, for `--stdin`. */
int branching_range(const struct branching *branching, bool only_own, struct buf *range,
                    struct error *err);
int branching_list_carried(const struct branching *branching, struct carried *carried,
                           struct error *err);
/* Writes the scratch file NAME, a pack of what the tip needs beyond KNOWN, and gives it open. */
int branching_pack(const struct branching *branching, const struct git *from,
                   const struct strlist *known, const char *name, struct error *err);
/* Gives a scratch file with the content of one of git's versions. */
int branching_blob(const struct branching *branching, const struct version *blob,
                   struct error *err);
/* Gives 1 if that content is FILE's, byte for byte. */
int branching_blob_holds(const struct branching *branching, const struct version *blob,
                         const struct version *file, struct error *err);

/* Fills in `base`, `excluded` and `shown`. TAKEN loses what a branch cannot hold. */
int branching_gather(struct branching *branching, struct changes *taken, struct error *err);
/* What the box was given at PATH, or NULL. */
const struct version *branching_given(const struct branching *branching, const char *path);
/* False if PATH was withheld from the box, or its git leaves that out of the work tree. */
bool branching_has_checked_out(const struct branching *branching, const char *path);
/* Fills in the filters, `upstream` and `mine`, and gives the tree in which the branch must end. */
int branching_build_tree(struct branching *branching, const struct carried *carried,
                         struct object_id *tree, struct error *err);

/* Has git say which of PATHS have a filter, by the attributes in the scratch folder FOLDER. */
int branching_find_filters(const struct branching *branching, const char *folder,
                           const struct changes *paths, struct filters *filters, struct error *err);
/* The filter that PATH had when the box started, or NULL. */
const char *branching_filter_of(const struct branching *branching, const char *path);
/* The same, or LFS if the box has put PATH under that since. */
const char *branching_end_filter_of(const struct branching *branching, const char *path);
/* Stores the file CONTENT as the user's `git add PATH` would, and sets the id in STORED. */
int branching_run_filter(struct branching *branching, const char *path, const char *filter,
                         int content, struct version *stored, struct error *err);
/* Stores each blob that the box's commits carry under a filter. */
int branching_filter_commits(struct branching *branching, const struct changes *carried,
                             struct error *err);
/* Gives the id under which the blob at PATH is stored, or NULL if no filter has had it. */
const char *branching_stored_as(const struct branching *branching, const char *path,
                                const struct version *blob);
int branching_bring_lfs_objects(struct branching *branching, const struct changes *carried,
                                struct error *err);

int branching_find_upstream(struct branching *branching, struct error *err);
/* Appends the versions in between that are among the lent objects, and in none of the user's
 * commits: what the user had only staged or stashed. */
int branching_list_unpublished(const struct branching *branching, const struct changes *carried,
                               struct changes *unpublished, struct error *err);

/* Moves the tip to the commits as they must arrive, with one more if they do not end in TREE. */
int branching_replay(struct branching *branching, const struct carried *carried,
                     const struct object_id *tree, struct error *err);

/* Fails, naming the paths, unless all is accounted for and each hazard is accepted. */
int branching_check(struct branching *branching, struct carried *carried,
                    struct apply_outcome *outcome, struct error *err);
int branching_check_submodules(const struct branching *branching, const struct changes *carried,
                               struct error *err);
