/* The state folder: plain files under one folder of mode 0700, with a format version. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strlist.h"

#define STATE_FORMAT 1

struct state {
    int fd;
    char *path;   /* all three paths have their links resolved, as far as they exist */
    char *config; /* the user's policy.yaml and profiles/; it need not exist */
    char *home;
};

#define STATE_INIT \
    {              \
        .fd = -1   \
    }

/* Resolves links in as much of PATH as exists. */
char *path_resolve_existing(const char *path);
/* The variable's value, if that is an absolute path; else NULL. */
const char *absolute_variable(const char *name);
/* Cordon's folder under the one that VARIABLE names, or else under USUAL in HOME. */
char *state_xdg_folder(const char *variable, const char *home, const char *usual);

/* Creates the folder if it is missing. A folder of a newer format is refused untouched. */
int state_open(struct state *state, struct error *err);
/* As state_open, but creates nothing: `fd` is -1 if there is no folder yet. */
int state_peek(struct state *state, struct error *err);
void state_close(struct state *state);
/* Opens a folder beneath the state folder, making it if need be. */
int state_folder(const struct state *state, const char *path, struct error *err);
/* Lists the "workspace" field of each JSON file in the state's subfolder PATH, sorted. */
int state_list_workspaces(const struct state *state, const char *path, struct strlist *workspaces,
                          struct error *err);

/* Opens, as O_PATH, a host path that a box is to see, and gives its resolved form. Refuses /, the
 * home folder, /proc, /sys, /dev, /run, and whatever lies in or above the state or configuration.
 * PURPOSE is for the message: "workspace", "read path". */
int state_open_shareable(const struct state *state, const char *path, const char *purpose,
                         char **resolved, struct error *err);
