/* A folder in the box's folder for one command's working files, with an empty repository in which
 * a confined git can work on what the box wrote. */
#pragma once

#include "host/git/commits.h"

struct scratch {
    int parent;
    char name[32];
    char *path;
    int dir; /* git can read this, and write only in its repository */
    int lock;
    char *git_dir; /* NULL until it is needed */
    uid_t uid;
};

/* Removes it. */
void scratch_close(struct scratch *scratch);
/* Needs the workspace's turn. It also clears away what killed commands left. */
int scratch_open(const struct state *state, const struct box *box, struct scratch *scratch,
                 struct error *err);
/* Makes NAME afresh, for reading and writing. */
int scratch_file(const struct scratch *scratch, const char *name, struct error *err);
/* Makes the repository, the first time, and says how to run git in it. */
int scratch_git(struct scratch *scratch, bool uses_sha256, struct git *git, struct error *err);
