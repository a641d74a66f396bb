/* Brings the user's later commits and edits into a box: an apply in the other direction.
 *   sync.c          takes a checkpoint and a fresh snapshot, runs the steps, and stores the result
 *   sync_files.c    compares the user's files with the base, and merges them with the box's
 *   sync_git.c      gives each repository the user's new objects
 *   sync_refs.c     moves its refs and HEAD, and sync_index.c its index
 *   sync_commits.c  makes the box's own commits again, on top of the user's
 * All of them only plan edits. host/checkpoint/pending.h makes those, all or nothing. */
#pragma once

#include "host/checkpoint/checkpoint.h"
#include "host/sync/task.h"
#include "lib/changeset/edit.h"
#include "lib/policy/policy.h"

#include <limits.h>

struct sync_outcome {
    size_t files;     /* that the user had changed */
    size_t merged;    /* with the box's own edits */
    size_t commits;   /* of the box's own, made again */
    size_t discarded; /* applied files that the user has taken back by hand */
    int checkpoint;   /* that holds the box as it was */
    bool has_moved;   /* one of the box's refs has */
    /* "PATH: why". After a failure, nothing was written; otherwise they are left for the agent. */
    struct strlist conflicts;
};

/* -EEXIST for a conflict. WITH_MARKERS leaves conflicts in the box instead. */
int box_sync(const struct state *state, struct box *box, const struct policy *policy,
             bool with_markers, struct sync_outcome *outcome, struct error *err);

/* The rest is internal to this folder. */

struct sync {
    struct draft draft;
    struct review *review; /* the draft's */
    const struct box *box;
    bool with_markers;
    bool sends_packs; /* the box runs in a guest, which would not see newly lent packs */
    struct sync_outcome *outcome;

    struct task loading;   /* of `first` */
    struct changes first;  /* the base at the box's start */
    struct changes synced; /* what the syncs so far lay over that */
    struct changes own;    /* from the box's start to its files now, with .git */
    struct changes user;   /* the user's files now, but those that are marked in `first` */
    struct origin fresh;   /* the user's origin now. Its repositories lie in the scratch folder */

    struct changes record;    /* the new sync's changes to the base */
    struct changes steps;     /* the edits to the box's files, outside .git */
    struct changes unsettled; /* the paths of the conflicts */
    struct strmap moved;      /* from the old name to the new of files that the user has renamed */
    struct strmap moved_by_box; /* from the new name to the old, if the user has edited the file */
    struct changes committed;   /* the paths that the user's new commits change */
    struct strmap git_settings;
    int list; /* of edits */
};

/* What the box has at PATH now. The mode is 0 for nothing. */
const struct version *sync_in_box(const struct sync *sync, const char *path);
/* Fills in `record`, `steps`, `unsettled` and `moved`. */
int sync_plan_files(struct sync *sync, struct error *err);
/* Adds to the record the box's applied files that the user has since committed. */
int sync_absorb_committed(struct sync *sync, struct error *err);
/* Adds the edits to .git, and fills in `committed`. */
int sync_plan_git(struct sync *sync, struct error *err);
/* Lends the box the new packs, and gives `fresh` the numbers of the box's own lent folders. */
int sync_lend_packs(struct sync *sync, struct error *err);

/* One repository of the box and of the user. */
struct sync_repository {
    struct sync *sync;
    const struct origin_repository *old;
    const struct origin_repository *fresh;
    struct box_git box_git;
    struct box_git work;     /* the fresh snapshot's repository, where all is made */
    struct object_id head;   /* the box's, or "" */
    struct object_id copied; /* the pack in `work` that has the box's commits, or "" */
    bool follows;            /* the box is on the branch that the user was on */
    struct task index_copy;  /* sync_copy_index */
    struct edit_side index;  /* the box's, once it has been copied */
};

struct git_path {
    char text[PATH_MAX];
};

/* The path in the workspace of NAME in the repository's .git. */
struct git_path sync_git_path(const struct sync_repository *self, const char *name);
const struct version *sync_git_file(const struct sync_repository *self, const char *name);
int sync_git_load(const struct sync_repository *self, const char *name, struct buf *text,
                  struct error *err);
/* Plans to give the box's file NAME this TEXT, or to remove it if that is NULL. */
int sync_git_put_text(const struct sync_repository *self, const char *name, const char *text,
                      struct error *err);
/* Plans to copy NAME, a file or a folder, from the .git of the fresh snapshot. */
int sync_git_put_fresh(const struct sync_repository *self, const char *name, struct error *err);

/* Gives 1, or 0 if the box has made its repository unusable. */
int sync_refs(struct sync_repository *self, struct error *err);
/* Copies the box's index into `work`, under a name that git does not read. */
int sync_copy_index(void *repository, struct error *err);
/* TIP is the box's new HEAD. */
int sync_index(struct sync_repository *self, const char *tip, struct error *err);
/* Sets TIP to what the box's HEAD must become, now that the user's has moved. */
int sync_commits(struct sync_repository *self, struct object_id *tip, struct error *err);
/* Lists the changes between two commits in `work`. FROM may be "" for none. */
int sync_compare(const struct sync_repository *self, const char *from, const char *to,
                 struct changes *list, struct error *err);
