/* The making of a box's copy and its base. */
#pragma once

#include "host/git/commits.h"
#include "host/git/repository.h"
#include "host/snapshot/hiding.h"
#include "host/state/box.h"
#include "lib/base/pool.h"
#include "lib/changeset/contents.h"
#include "lib/policy/policy.h"

#define REPOSITORIES_MAX 256

/* EARLIER is the folder of another box of this workspace, with which to share what is kept, or -1.
 * What the box is not given is appended to HIDDEN. */
int snapshot_take(const struct state *state, const struct box *box, int root, int earlier,
                  const struct policy *policy, bool with_layers, struct strlist *hidden,
                  struct error *err);

/* The rest is shared by the files that do it. */

/* A work tree: the workspace, a submodule, or a repository that lies in it. */
struct work_tree {
    struct work_tree *next;
    size_t prefix; /* the length of its path in the workspace, with the slash */
    struct repository repository;
    bool is_outer; /* the workspace is only a folder in it, so the box does not get it */
    uint32_t lent;
    struct buf hidden;       /* tracked paths that were withheld */
    struct strlist suspects; /* tracked credential files, which are yet to be copied */
    struct changes replaced; /* those of them that the box gets as they were committed */
};

struct kept_scope {
    struct kept_scope *next;
    struct ignore_scope scope;
};

struct snapshot {
    const struct state *state;
    const struct box *box;
    int root;
    int copy;
    int earlier;
    struct changes earlier_base;
    struct hiding hiding;
    struct patterns not_layered; /* files.copy */
    struct contents contents;
    struct pool pool;

    pthread_mutex_t lock; /* for all that follows */
    struct changes base;
    struct origin origin;
    struct work_tree *work_trees; /* the outermost is last */
    struct kept_scope *scopes;
    struct strlist *hidden;
    struct strlist hidden_links;
    size_t unreadable;
    char *first_unreadable;
};

int snapshot_queue_walk(struct snapshot *snapshot, bool with_layers);
/* Sets *TREE if the folder at PATH is a work tree, and gives its copy, the folder TO, a .git. */
int snapshot_enter_work_tree(struct snapshot *snapshot, const char *path, int to,
                             struct work_tree **tree, struct error *err);
/* Sets *TREE if the workspace is a folder in a work tree that tracks files there. */
int snapshot_find_outer_tree(struct snapshot *snapshot, struct work_tree **tree, struct error *err);
/* Notes that PATH, and whatever is tracked in it, is hidden or cannot be read. */
int snapshot_note_withheld(struct snapshot *snapshot, struct work_tree *tree, const char *path);
/* Completes the box's repositories and their part of the origin. The base is sorted by now. */
int snapshot_finish_work_trees(struct snapshot *snapshot, struct error *err);
/* A git that may write in the box's copy of TREE, which so far holds only what Cordon put there. */
int snapshot_open_git(const struct snapshot *snapshot, const struct work_tree *tree,
                      struct box_git *git, struct error *err);
int snapshot_stand_in_filters(struct snapshot *snapshot, const struct work_tree *tree,
                              struct error *err);

/* Notes PATH for the user, after PART: "" or words such as PART_OF. */
int snapshot_note_hidden(struct snapshot *snapshot, const char *part, const char *path);
/* Copies the work trees' suspects, and takes back what hidden links lead to. */
int snapshot_settle_secrets(struct snapshot *snapshot, struct error *err);

/* Takes what the user has staged of withheld files out of the box's index, which would otherwise
 * have their objects lent. A path that is then no longer tracked leaves the tree's `hidden`. */
int snapshot_unstage_secrets(const struct snapshot *snapshot, struct work_tree *tree,
                             struct error *err);

/* Gives the copy and the base these bytes in place of the user's file at PATH. */
int snapshot_put(struct snapshot *snapshot, const char *path, const void *bytes, size_t len,
                 uint8_t flags);
/* Copies the file or link NAME from one folder to the other, and keeps its content for the base
 * under PATH. -ENOENT if it has gone or is something else by now. */
int snapshot_file(struct snapshot *snapshot, int from, int to, const char *path, bool is_link,
                  struct version *version);
/* Hashes BYTES and keeps them, unless the earlier box has them for PATH. */
int snapshot_keep(struct snapshot *snapshot, const char *path, const void *bytes, size_t len,
                  struct version *version);

/* Makes .git in the folder DIR of a box's copy. It borrows the objects of lent folder LENT. */
int box_repository_create(const struct repository *repository, const struct box *box, int dir,
                          uint32_t lent, struct error *err);
