/* The commits that a box made, as a confined git reads them. Its answers are the box's own words.
 */
#pragma once

#include "store/box.h"
#include "workspace/git.h"
#include "workspace/history.h"
#include "workspace/survey.h"

struct box_git {
    struct git git;
    char *copy;
    char *git_dir;
    char *lent;
};

void box_git_free(struct box_git *git);
int box_git_open(const struct state *state, const struct box *box, struct box_git *git,
                 struct error *err);
/* The commit that the box has checked out, or "" if it has none. */
int box_git_head(const struct box_git *git, char head[OBJECT_ID_MAX + 1], struct error *err);
/* Gives 1 if the box has commits that the user has not got, or may have. */
int commits_are_unapplied(const struct state *state, const struct box *box, enum git_use use,
                          struct error *err);
/* The absolute path of NAME in the box's folder, as a new string. */
char *box_path(const struct state *state, const struct box *box, const char *name);
