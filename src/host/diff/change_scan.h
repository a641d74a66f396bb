/* What a box has changed. Its tree is hostile, so only cordon-changes reads it: a confined program
 * that holds no key, and whose answer is checked like any other input. */
#pragma once

#include "host/git/git_formats.h"
#include "host/state/box.h"
#include "lib/changeset/contents.h"

#define CHANGES_PROGRAM "cordon-changes"
/* With this argument, it only turns its input into a hunk of a binary patch. */
#define CHANGES_BINARY_HUNK "--binary-hunk"

enum change_scan_depth {
    CHANGE_SCAN_COUNT,  /* numbers only, and not of what has been brought to a branch */
    CHANGE_SCAN_HASH,   /* the list of changes */
    CHANGE_SCAN_FREEZE, /* and their contents, in the new pack */
};

enum git_use {
    GIT_UNUSED, /* the box's .git has no object of its own, and so no commit */
    GIT_USED,
    GIT_TAMPERED, /* it holds what git would hang on, or be led astray by */
};

struct change_scan {
    struct changes changes; /* sorted; the ignored ones only if they were asked for */
    uint64_t files;         /* changed and not ignored */
    uint64_t ignored;
    uint64_t special; /* FIFOs, sockets and devices, which never come back */
    enum git_use git_use;
    bool uses_inner_git; /* a submodule, or another repository of the user's, has new objects */
    struct strlist moved_layers;  /* for each layer, where it has moved to, or "" */
    char head[OBJECT_ID_MAX + 1]; /* the box's commit, or ""; unknown to CHANGE_SCAN_COUNT */
    struct changes index; /* what the box's git tracks, with index_flags; only the pointers if that
                             is as at the start */
};

void change_scan_free(struct change_scan *scan);
/* CONTENTS has a new, empty pack for CHANGE_SCAN_FREEZE, and is otherwise NULL. */
int change_scan_run(const struct state *state, const struct box *box, enum change_scan_depth depth,
                    bool with_ignored, struct contents *contents, struct change_scan *scan,
                    struct error *err);
/* The part of that which cordon-changes does. It goes by the survey's `index`, if there is one. */
int change_scan_files(const struct box *box, enum change_scan_depth depth, bool with_ignored,
                      struct contents *contents, struct change_scan *scan, struct error *err);
/* The bytes that a review may spend on large files. Some are kept back for the small ones. */
uint64_t change_scan_room(const struct box *box);

/* The program's descriptors. It reads a request and the index from the first, and answers on the
 * second. */
enum {
    CHANGES_FD_BOX = 3,
    CHANGES_FD_WORKSPACE,
    CHANGES_FD_PACK,
};

struct change_scan_request {
    enum change_scan_depth depth;
    bool with_ignored;
    uid_t uid;
    uint64_t pack;
    uint64_t room;   /* for the new pack */
    int64_t started; /* when the box was made, in nanoseconds */
};
