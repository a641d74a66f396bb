/* Running the host's git, confined according to who wrote the repository. */
#pragma once

#include "lib/base/child.h"
#include "lib/base/strlist.h"

#include <sys/types.h>

#define GIT_OUTPUT_MAX (512 * MIB)
#define GIT_NO_HOOKS "GIT_CONFIG_PARAMETERS='core.fsmonitor=' 'core.hookspath=/dev/null'"
#define GIT_ARGUMENTS(...) ((const char *const[]){ __VA_ARGS__, NULL })

enum git_trust {
    /* For what only the user wrote: the user's settings apply, but never run a program. */
    GIT_AS_USER,
    /* As GIT_AS_USER, with the user's environment, which the user's filters may need. */
    GIT_AS_USER_FILTERING,
    /* For signing and pushing: as the user's own command, with their terminal, but no hook. */
    GIT_AS_USER_SHIPPING,
    /* As GIT_AS_USER, but git may write only in `writable`, and has no socket and no child. */
    GIT_AS_USER_CONFINED,
    /* For what a box wrote: no settings, and no files but `readable` and `writable`. */
    GIT_CONFINED,
};

/* A repository, and how far git is trusted in it. Paths are absolute. */
struct git {
    enum git_trust trust;
    const char *git_dir;     /* if NULL, git finds it and checks who owns it */
    const char *work_tree;   /* or NULL; git starts there */
    const char *readable[3]; /* folders, or NULL */
    const char *writable;
    const char *alternates[3];       /* more folders of objects, or NULL; they are readable too */
    const char *objects;             /* in place of the repository's own folder of them, or NULL */
    const struct strmap *settings;   /* override all other settings; or NULL */
    uid_t uid;                       /* that a confined git changes to, if started by root */
    gid_t gid;                       /* for GIT_AS_USER_CONFINED */
    unsigned seconds;                /* after which git is killed, or 0 */
    const char *activity;            /* shown as progress while git runs, or NULL */
    const struct strlist *variables; /* "NAME=VALUE", over all others; or NULL */
};

struct git_run {
    struct child child;
    const char *verb;
    const char *activity;
};

#define GIT_RUN_INIT \
    {                \
        CHILD_INIT   \
    }

/* The path of the host's git, or NULL if it has none. PATH is not searched. */
const char *git_program(void);

/* The user's PATH without the folders in WORKSPACE, which a box's work may have filled. It is a new
 * string, or NULL. */
char *git_path_outside(const char *workspace);
/* Appends that PATH and the user's other variables, but for those that would lead git to another
 * repository or turn a hook on. A name that ENVIRONMENT has already is left as it is. */
int git_add_users_variables(const char *workspace, struct strlist *environment);

/* Kills git if git_finish has not waited for it. */
void git_run_free(struct git_run *run);
/* INPUT may be -1. With an OUTPUT of -1, the output is kept for git_finish. */
int git_start(const struct git *git, const char *const *arguments, int input, int output,
              struct git_run *run, struct error *err);
/* Gives git's exit code if that is no more than TOLERATED, and otherwise fails with git's error
 * message. OUTPUT may be NULL. */
int git_finish(struct git_run *run, int tolerated, struct buf *output, struct error *err);

/* git_start and git_finish in one call. */
int git_capture(const struct git *git, const char *const *arguments, int input, int tolerated,
                struct buf *output, struct error *err);
/* These run a command that must exit with 0. Either buffer may be NULL. */
int git_call(const struct git *git, const char *const *arguments, const struct buf *input,
             struct buf *output, struct error *err);
int git_call_to_file(const struct git *git, const char *const *arguments, const struct buf *input,
                     int output, struct error *err);

/* In an output made with -z, the field after PREVIOUS (the first, for NULL), or NULL at the end. */
const char *git_next_field(const struct buf *output, const char *previous);
/* The start of the line after LINE, or the end of the text. */
const char *git_next_line(const char *line);
/* The length of the object id that TEXT starts with, or 0. */
size_t git_id_length(const char *text);
/* Appends TEXT in the C-style quotes that git reads and writes. */
void git_quote(struct buf *out, const char *text);
/* Appends a line for each of IDS. A PREFIX of "^" tells a revision walk to stop at them. */
void git_put_ids(struct buf *out, const char *prefix, const struct strlist *ids);
