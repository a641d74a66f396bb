/* Reading a box's repositories with a confined git. The box controls what that git prints. */
#pragma once

#include "host/git/git.h"
#include "host/git/git_formats.h"
#include "host/state/box.h"

struct box_git {
    struct git git;
    char *copy;
    char *work_tree; /* copy this to git.work_tree if git must look at the files */
    char *git_dir;
    char *lent; /* the read-only folder of objects that Cordon packed for the box */
};

void box_git_free(struct box_git *git);
/* REPOSITORY is NULL for the repository at the top of the workspace. */
int box_git_open(const struct state *state, const struct box *box,
                 const struct origin_repository *repository, struct box_git *git,
                 struct error *err);
/* The same in another FOLDER that is laid out as a box's. */
int box_git_open_in(const char *folder, uid_t uid, const struct origin_repository *repository,
                    struct box_git *git, struct error *err);
/* The commit that the box has checked out, or "" if it has none. */
int box_git_head(const struct box_git *git, char head[OBJECT_ID_MAX + 1], struct error *err);
/* The absolute path of NAME in the box's folder, as a new string. */
char *box_path(const struct state *state, const struct box *box, const char *name);

/* These give sorted lists, for any repository. The index's paths are put beneath FOLDER, and paths
 * that could never be applied are left out. */
int git_list_index(const struct git *git, const char *folder, struct changes *index,
                   struct error *err);
int git_list_tree(const struct git *git, const char *tree, struct changes *files,
                  struct error *err);
/* Appends what git prints for ARGUMENTS, which start with DIFF_TREE. INPUT may be NULL. */
int git_list_changes(const struct git *git, const char *const *arguments, const struct buf *input,
                     struct changes *list, struct error *err);
/* Runs git for the object id that it prints. */
int git_call_for_id(const struct git *git, const char *const *arguments, const struct buf *input,
                    struct object_id *id, struct error *err);
