/* A snapshot makes a box's copy of the workspace, and its base: the record of each file as it was
 * copied, which a diff compares against. snapshot.c runs the steps:
 *   snapshot_walk.c     visits each file on a thread pool, and hides it (hiding.c) or copies it
 *                       (snapshot_file.c). A large ignored folder becomes a layer (layers.c), and
 *                       a work tree gets its own .git (snapshot_git.c, box_repository.c)
 *   snapshot_secrets.c  handles tracked credential files, and the targets of hidden links
 *   snapshot_git.c      gives each .git its objects (objects.c, packing.c, object_cache.c) and
 *                       filters (snapshot_filters.c)
 *   snapshot_first.c    stores the files of each .git as checkpoint 0
 * At every start of the box, layer_mask.c masks the secrets that search.c finds in the layers. */
#pragma once

#include "host/git/box_git.h"
#include "host/git/repository.h"
#include "host/snapshot/hiding.h"
#include "host/state/box.h"
#include "lib/base/pool.h"
#include "lib/changeset/contents.h"
#include "lib/policy/policy.h"

/* EARLIER is the folder of another box of this workspace, whose stored contents are shared, or -1.
 * The paths that the box does not get are appended to HIDDEN. */
int snapshot_take(const struct state *state, const struct box *box, int root, int earlier,
                  const struct policy *policy, bool with_layers, struct strlist *hidden,
                  struct error *err);

/* A later look at the workspace, for a sync. It hides what a new box would not get, leaves out what
 * git ignores, and copies only the files that may have changed since the box's start. */
struct later_snapshot {
    const char *folder; /* gets the copy, with its repositories and their packs, as a box's would */
    int dir;            /* the same */
    /* The base at the start. Most tracked files that are unchanged are marked CHANGE_VISITED here,
     * and are not listed again. */
    const struct changes *first;
    const struct changes *synced; /* what earlier syncs have stored */
    const struct origin *origin;
    int box_copy;
    struct contents *contents; /* receives the new pack, which lies in `dir` */
};

int snapshot_again(const struct state *state, const struct box *box, int root,
                   const struct policy *policy, const struct later_snapshot *later,
                   struct changes *base, struct origin *origin, struct error *err);

/* Stores and lists the files at or beneath PATH, in a .git that Cordon has made. BASE may be NULL.
 */
int tree_capture(int root, const char *path, const struct changes *base, struct contents *contents,
                 struct changes *files);
/* Appends the settings by which the box's git runs `cordon filter` in place of DRIVER. */
int filter_settings_put(const char *driver, struct buf *settings);

/* The rest is only for the files above. */

/* A work tree: the workspace, a submodule, or a repository that lies in it. */
struct work_tree {
    struct work_tree *next;
    size_t prefix; /* the length of its path in the workspace, with the slash */
    struct repository repository;
    const char *folder;      /* its path in the workspace; NULL if is_outer */
    struct box_git box_git;  /* runs git in the box's copy */
    bool is_outer;           /* the workspace is only a subfolder, so the box gets no .git */
    uint32_t lent_number;    /* of its folder of objects, in LENT_FOLDER */
    struct buf hidden;       /* tracked paths that were withheld */
    struct strlist suspects; /* tracked credential files, which are yet to be copied */
    struct changes replaced; /* suspects that the box gets as they were committed */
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
    const struct later_snapshot *later; /* or NULL */
    struct hiding hiding;
    struct patterns not_layered; /* files.copy */
    struct contents contents;
    struct pool pool;

    pthread_mutex_t lock; /* protects the fields below */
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
/* Has TREE's objects packed during the walk, if they do not depend on what that hides. */
int snapshot_queue_objects(struct snapshot *snapshot, const struct work_tree *tree,
                           struct error *err);
/* Sets *TREE if the workspace is a folder in a work tree that tracks files there. */
int snapshot_find_outer_tree(struct snapshot *snapshot, struct work_tree **tree, struct error *err);
/* Records that the box does not get PATH, or the tracked files in it. TREE may be NULL. */
int snapshot_note_withheld(struct snapshot *snapshot, struct work_tree *tree, const char *path);
/* Completes the box's repositories, and records them in the origin. The base must be sorted. */
int snapshot_finish_work_trees(struct snapshot *snapshot, struct error *err);
int snapshot_keep_git(const struct snapshot *snapshot, struct error *err);
int snapshot_replace_filters(struct snapshot *snapshot, const struct work_tree *tree,
                             struct error *err);

/* Appends PREFIX and PATH to LIST, under the snapshot's lock. */
int snapshot_note(struct snapshot *snapshot, struct strlist *list, const char *prefix,
                  const char *path);
/* As snapshot_note_withheld, and also lists PATH for the user. */
int snapshot_note_hidden(struct snapshot *snapshot, struct work_tree *tree, const char *path);
/* Copies the work trees' suspects, and removes the targets of hidden links from the copy. */
int snapshot_finish_secrets(struct snapshot *snapshot, struct error *err);

/* Resets withheld files to HEAD in the box's index, so that the box does not get the objects that
 * the user has staged. A path that is then untracked is removed from the tree's `hidden`. */
int snapshot_unstage_secrets(struct work_tree *tree, struct error *err);

/* Gives the copy and the base these bytes in place of the user's file at PATH. */
int snapshot_put(struct snapshot *snapshot, const char *path, const void *bytes, size_t len,
                 uint8_t flags);
/* Copies the file or link PATH, whose parent folders are FROM and TO, and stores its content for
 * the base. -ENOENT if the file has gone or has changed its type. */
int snapshot_file(struct snapshot *snapshot, int from, int to, const char *path, bool is_link,
                  struct version *version);
/* For a later snapshot: the entry in BASE, if the file PATH in FROM is still as that has it. */
struct change *snapshot_find_unchanged(const struct snapshot *snapshot, const struct changes *base,
                                       int from, const char *path);
/* True if what STATUS describes was changed, or moved, after the box's copy was made. */
bool snapshot_is_recent(const struct snapshot *snapshot, const struct stat *status);
/* Hashes BYTES and stores them for the base, unless the earlier box has them for PATH. */
int snapshot_keep(struct snapshot *snapshot, const char *path, const void *bytes, size_t len,
                  struct version *version);

/* Makes .git in the folder DIR of a box's copy. Its objects are in LENT_FOLDER/LENT_NUMBER. */
int box_repository_create(const struct repository *repository, const struct box *box, int dir,
                          uint32_t lent_number, struct error *err);
