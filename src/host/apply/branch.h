/* Internals of `apply --branch`. The branch is built in a scratch repository, and only a pack that
 * git has verified there reaches the user's. The steps and their files:
 *
 *   branch_earlier.c     decides whether an existing branch may be advanced, and pushed
 *   branch_commits.c     fetches the box's commits, and lists what they change
 *   branch_tree.c        builds the last tree from the user's commit and the frozen diff alone
 *   branch_filters.c     runs the user's filters, and brings LFS objects
 *   branch_history.c     tells what the user had published from what they had not
 *   branch_replay.c      makes the commits again where a path is excluded or filtered
 *   branch_round.c       puts them on top of an earlier round
 *   branch_check.c       refuses whatever is in the finished commits but not in the diff
 *   branch_submodules.c  refuses a pointer to a commit that only the box has
 *   branch_sign.c        has the user's git sign each
 *   branch.c             runs those steps, and installs the pack and the ref */
#pragma once

#include "host/apply/apply.h"
#include "host/git/repository.h"

/* The paths that have a filter, in order. */
struct filters {
    struct buf listing;
    struct filtered_path *paths;
    size_t count;
};

/* The versions that a branch's commits carry: those found neither in a commit's parents nor in the
 * user's starting commit. A path may occur several times. The hashes are git's object ids. */
struct carried {
    struct changes own;       /* from the commits that the user does not have */
    struct changes inherited; /* also from commits on the user's other local branches */
};

struct branch_job {
    struct review *review;
    const struct apply_options *options;
    struct repository user;
    char *user_objects;
    char *filtered_objects; /* what the user's git wrote in the scratch folder */
    struct box_git box_git;
    struct git git; /* in the scratch repository, with those two folders and the lent objects */
    struct strmap settings;

    struct object_id start;      /* the user's commit when the box started, or the empty tree */
    struct changes start_files;  /* every file in `start` */
    struct object_id tip;        /* so far; "" while there is no commit */
    struct object_id previous;   /* the tip of a branch that is being advanced, or "" */
    struct apply_record earlier; /* of the last round */
    bool is_on_previous;         /* the tip has been put on top of it */
    bool adds_uncommitted;       /* a last commit has what the box's own do not */

    struct changes base;
    struct strlist excluded;    /* with the other halves of renames */
    struct changes shown;       /* from the box's start to its end, as its diffs showed it */
    struct changes ends;        /* from `start` to the box's own last commit, in git's versions */
    struct changes uncommitted; /* from `start` to the user's uncommitted files, likewise */
    struct changes last;        /* from `start` to the finished tip, likewise */
    struct changes upstream;    /* the `ends` from the user's remotes that no diff can show */
    struct filters filters;     /* by the attributes at the box's start */
    struct filters end_filters;
    struct strmap stored; /* from "ID PATH" of a blob under a filter to its id as it is stored */
};

void carried_free(struct carried *carried);
void filters_free(struct filters *filters);

/* Appends the changes between two trees or commits, and sorts LIST. FROM may be "--root". */
int branch_compare(const struct branch_job *job, const char *from, const char *to,
                   struct changes *list, struct error *err);
int branch_open_scratch(struct branch_job *job, struct error *err);
/* Takes the box's commits into the scratch repository, and makes its HEAD the tip. */
int branch_fetch(struct branch_job *job, struct error *err);
/* Appends the user's commit and their remotes' tips, and WITH_LOCAL their branches and tags. */
int branch_known_tips(const struct branch_job *job, bool with_local, struct strlist *tips);
/* Appends, for `--stdin`, the revisions that select the tip's commits beyond the known tips. */
int branch_range(const struct branch_job *job, bool only_own, struct buf *range, struct error *err);
/* Appends the newest commits that the tip has from the user's commit and remotes. */
int branch_list_bases(const struct branch_job *job, struct strlist *bases, struct error *err);
int branch_list_carried(const struct branch_job *job, struct carried *carried, struct error *err);
/* Writes the scratch file NAME, a pack of what the tip needs beyond KNOWN, and gives it open. */
int branch_pack(const struct branch_job *job, const struct git *from, const struct strlist *known,
                const char *name, struct error *err);
/* Gives a scratch file with the content of one of git's versions. */
int branch_open_blob(const struct branch_job *job, const struct version *blob, struct error *err);
/* Gives 1 if BLOB has the same content as FILE, byte for byte. */
int branch_blob_equals(const struct branch_job *job, const struct version *blob,
                       const struct version *file, struct error *err);

/* Fills in `base`, `excluded` and `shown`. TAKEN loses what a branch cannot hold. */
int branch_load_diffs(struct branch_job *job, struct changes *taken, struct error *err);
/* What the box had at PATH when it started, or NULL. */
const struct version *branch_initial(const struct branch_job *job, const char *path);
/* False if PATH was withheld from the box, or its git leaves that out of the work tree. */
bool branch_has_checked_out(const struct branch_job *job, const char *path);
/* Fills in the filters, `upstream` and `uncommitted`, and gives the branch's final tree. */
int branch_build_tree(struct branch_job *job, const struct carried *carried, struct object_id *tree,
                      struct error *err);

/* Has git say which of PATHS have a filter, by the attributes in the scratch folder FOLDER. */
int branch_find_filters(const struct branch_job *job, const char *folder,
                        const struct changes *paths, struct filters *filters, struct error *err);
/* The filter that PATH had when the box started, or NULL. */
const char *branch_filter_of(const struct branch_job *job, const char *path);
/* As branch_filter_of, but gives LFS if the box has since put PATH under LFS. */
const char *branch_end_filter_of(const struct branch_job *job, const char *path);
/* Stores the file CONTENT as the user's `git add PATH` would, and sets the id in STORED. */
int branch_run_filter(struct branch_job *job, const char *path, const char *filter, int content,
                      struct version *stored, struct error *err);
/* Stores each blob that the box's commits carry under a filter. */
int branch_filter_commits(struct branch_job *job, const struct changes *carried, struct error *err);
/* Counts the filtered files of COMMIT, which the user has already, as stored. */
int branch_keep_stored(struct branch_job *job, const char *commit, struct error *err);
/* Gives the id of the blob at PATH after filtering, or NULL if it has not been filtered. */
const char *branch_stored_as(const struct branch_job *job, const char *path,
                             const struct version *blob);
int branch_copy_lfs_objects(struct branch_job *job, const struct changes *carried,
                            struct error *err);

int branch_find_upstream(struct branch_job *job, struct error *err);
/* Appends the versions in intermediate commits that are among the lent objects but in none of the
 * user's commits: what the user had only staged or stashed. */
int branch_list_unpublished(const struct branch_job *job, const struct changes *carried,
                            struct changes *unpublished, struct error *err);

/* Sets `previous` and `earlier`, if the name is that of a branch which this box made. */
int branch_check_name(struct branch_job *job, struct error *err);
/* These fail if the user has moved that branch and not synced; if it is checked out; and if a push
 * would send commits that the user was not shown. */
int branch_refuse_moved(const struct branch_job *job, struct error *err);
int branch_refuse_checked_out(const struct branch_job *job, struct error *err);
int branch_refuse_unread(const struct branch_job *job, struct apply_outcome *outcome,
                         struct error *err);
/* These fail if a later round would take back a commit of the user's, or an excluded path. */
int branch_refuse_lost_base(const struct branch_job *job, struct error *err);
int branch_refuse_late_exclusion(const struct branch_job *job, struct apply_outcome *outcome,
                                 struct error *err);
/* Notes the diff as read, unless this round commits uncommitted work that no diff has shown. */
int branch_note_read(const struct branch_job *job, struct error *err);

/* Gives 1 if COMMIT is TIP, or one of its ancestors. */
int branch_contains(const struct branch_job *job, const char *tip, const char *commit,
                    struct error *err);
int branch_tree_of(const struct branch_job *job, const char *commit, struct object_id *tree,
                   struct error *err);
/* Makes a commit of TREE on PARENTS, with the author and message of COMMIT. */
int branch_remake(const struct branch_job *job, const char *commit, const char *tree,
                  const struct strlist *parents, struct object_id *made, struct error *err);
/* Makes a commit of TREE on PARENTS, with the user as its author. */
int branch_commit(const struct branch_job *job, const char *tree, const struct strlist *parents,
                  const struct buf *message, struct object_id *made, struct error *err);
/* Makes a signed copy of COMMIT on PARENTS. */
int branch_sign(const struct branch_job *job, const char *commit, const struct strlist *parents,
                struct object_id *made, struct error *err);
/* Gives 1 if the user's git signs commits. */
int branch_is_signed(const struct branch_job *job, struct error *err);
/* Moves the tip on top of `previous`. PARENTS gets it, and the commits that are still to merge. */
int branch_advance(struct branch_job *job, struct strlist *parents, struct error *err);
/* Signs the commits that the user does not have, if their git signs, and moves the tip. */
int branch_replay_signed(struct branch_job *job, struct error *err);
/* Rewrites the commits where needed, adds one if they do not end in TREE, and moves the tip. */
int branch_replay(struct branch_job *job, const struct carried *carried,
                  const struct object_id *tree, struct error *err);

/* Fails, naming the paths, unless all is accounted for and each hazard is accepted. */
int branch_check(struct branch_job *job, struct carried *carried, struct apply_outcome *outcome,
                 struct error *err);
int branch_check_submodules(const struct branch_job *job, const struct changes *carried,
                            struct error *err);
