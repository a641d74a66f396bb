/* Reading one of the user's repositories: its settings, refs, index and ignore rules. */
#pragma once

#include "host/git/git.h"
#include "host/git/git_formats.h"
#include "lib/base/work_tree.h"

/* The files in which git names the commits of a merge, cherry-pick or revert that is under way. */
#define UNFINISHED_HEADS "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"

struct repository {
    char *work_tree;
    char *git_dir;
    char *common_dir; /* differs from git_dir for a linked work tree */
    /* The rest is filled in by repository_read. */
    struct buf config;
    struct buf refs;       /* HEAD and the refs that a box gets, as `git show-ref` prints them */
    struct buf symbolic;   /* a line for each ref: "NAME TARGET" if it is symbolic, else empty */
    char *hooks_path;      /* core.hooksPath, which may be relative to the work tree; or NULL */
    struct buf excludes;   /* the user's own ignore rules, then the repository's */
    struct buf attributes; /* the user's own, for all repositories */
    struct buf index;      /* as INDEX_LISTING prints it */
    const char **tracked;
    size_t tracked_count;
};

void repository_free(struct repository *repository);
/* Follows the .git in the folder WORK_TREE. -ENOENT if that leads to no repository. */
int repository_find(const char *work_tree, struct repository *repository);
struct git repository_git(const struct repository *repository);
/* -EPERM if git refuses the repository because another user owns it. Git skips that check when it
 * is told where the repository is, so call this before any use of repository_git. */
int repository_check_owner(const struct repository *repository, struct error *err);
/* Starts with repository_check_owner. */
int repository_read(struct repository *repository, struct error *err);
/* repository_find and repository_read, for a WORK_TREE that must have a repository. */
int repository_open(const char *work_tree, struct repository *repository, struct error *err);

/* Adds the settings that turn off the hooks which core.hooksPath does not. */
int repository_disable_hooks(const struct repository *repository, struct strmap *settings);
/* -EPERM if the caller is root and the owner is not, whose settings may name any program. */
int repository_refuse_root(const struct repository *repository, const char *what,
                           struct error *err);

/* True if a box gets the ref whose name starts TEXT. */
bool ref_is_for_box(const char *text);

bool repository_is_partial(const struct repository *repository);
/* The strictest option of `git index-pack` for a pack that is meant for this repository. */
const char *repository_pack_check(const struct repository *repository);

bool repository_tracks(const struct repository *repository, const char *path);
/* The paths in FOLDER are `tracked` from the returned position up to, but not including, *END. */
size_t repository_tracked_in(const struct repository *repository, const char *folder, size_t *end);
/* Forgets the tracked paths outside FOLDER, and makes the rest relative to it. */
void repository_narrow(struct repository *repository, const char *folder);
/* Appends the objects that the refs point to, if their names start with PREFIX. */
int repository_tips(const struct repository *repository, const char *prefix, struct strlist *tips);
/* The commit that is checked out, or "". */
struct object_id repository_head(const struct repository *repository);
/* A path from git's settings, which may start with "~/" or be relative to FOLDER. */
char *git_setting_path(const char *folder, const char *value);

/* Appends the paths in WORKSPACE that the repository's hooks and settings refer to. */
int repository_followed(const struct repository *repository, const char *workspace,
                        struct strlist *followed);
/* Appends the target of the absolute PATH, and each link on the way, if they are in WORKSPACE. */
int followed_add(struct strlist *followed, const char *workspace, const char *path);
