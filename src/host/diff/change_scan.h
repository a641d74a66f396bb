/* What a box has changed. Its tree is hostile, so only cordon-changes reads it: a confined program
 * that holds no key, and whose answer is checked like any other input. */
#pragma once

#include "host/git/git_formats.h"
#include "lib/base/child.h"
#include "lib/changeset/contents.h"
#include "lib/changeset/protocol.h"

struct change_scan {
    struct changes changes; /* sorted; the ignored ones only if they were asked for */
    uint64_t files;         /* changed and not ignored */
    uint64_t ignored;
    uint64_t special; /* FIFOs, sockets and devices, which never come back */
    enum git_use git_use;
    bool uses_inner_git; /* a submodule, or another repository of the user's, has new objects */
    struct strlist moved_layers;  /* for each layer, where it has moved to, or "" */
    char head[OBJECT_ID_MAX + 1]; /* the box's commit, or ""; unknown to CHANGE_SCAN_COUNT */
    struct changes index; /* tracked files with their index_flags, or only the submodule pointers if
                             the index is unchanged */
};

void change_scan_free(struct change_scan *scan);
/* CONTENTS has a new, empty pack for CHANGE_SCAN_FREEZE, and is otherwise NULL. */
int change_scan_run(const struct state *state, const struct box *box, enum change_scan_depth depth,
                    bool with_ignored, struct contents *contents, struct change_scan *scan,
                    struct error *err);
/* What has changed since the last checkpoint, which was taken at SINCE. It stores at most ROOM
 * bytes. SCAN's `special` counts only the FIFOs in .git. */
int change_scan_checkpoint(const struct state *state, const struct box *box,
                           const struct origin *origin, int64_t since, uint64_t room,
                           struct contents *contents, struct change_scan *scan, struct error *err);
/* False if the box has not touched the HEAD or index of its repository, or has none. */
bool change_scan_sees_git_used(const struct box *box);
/* The part of those that cordon-changes does. It uses SCAN's `index`, if filled in. */
int change_scan_files(const struct box *box, struct change_scan_request request,
                      struct contents *contents, struct change_scan *scan, struct error *err);
/* The disk space that a review may use for large files. Some is reserved for small files. */
uint64_t change_scan_room(const struct box *box);
/* Starts cordon-changes in MODE, as child_start does. */
int changes_program_start(const struct box *box, const char *mode, const int fds[CHANGES_FD_COUNT],
                          unsigned capture, struct child *child, struct error *err);
