/* A folder in the box's folder for one command's working files, with an empty repository in which
 * a confined git can work on what the box wrote. */
#pragma once

#include "host/git/box_git.h"

struct scratch {
    int parent;
    char name[32];
    char *path;
    int dir; /* git can read this, and write only in its repository */
    int lock;
    char *git_dir; /* NULL until scratch_make_repository is called */
    bool uses_sha256;
    struct git git; /* runs in that repository */
};

/* Removes the folder. */
void scratch_close(struct scratch *scratch);
/* The caller holds the workspace lock. Also removes the folders that killed commands left. */
int scratch_open(const struct state *state, const struct box *box, bool uses_sha256,
                 struct scratch *scratch, struct error *err);
/* Creates or replaces the file NAME, and opens it for reading and writing. */
int scratch_file(const struct scratch *scratch, const char *name, struct error *err);
/* Call this before using `git`. It does nothing after the first call. */
int scratch_make_repository(struct scratch *scratch, struct error *err);
