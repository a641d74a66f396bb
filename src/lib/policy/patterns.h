/* Matches paths with gitignore(5) patterns. Nothing here touches the file system. */
#pragma once

#include "lib/base/strlist.h"

struct pattern {
    struct strlist parts;
    bool negated;
    bool folders_only;
    bool anchored;
};

struct patterns {
    struct pattern *items;
    size_t count;
};

enum pattern_verdict {
    PATTERN_NO_MATCH,
    PATTERN_MATCHED,
    PATTERN_NEGATED,
};

void patterns_free(struct patterns *patterns);
/* Appends the patterns in TEXT, one a line. */
int patterns_parse(struct patterns *patterns, const char *text);
/* The verdict of the last pattern that matches PATH. The caller must test PATH's parent folders. */
enum pattern_verdict patterns_test(const struct patterns *patterns, const char *path,
                                   bool is_folder);
/* True if a pattern with a slash in it could match something in FOLDER. */
bool patterns_reach_into(const struct patterns *patterns, const char *folder);
/* True if a pattern spells out a path, from the top, to something in FOLDER. */
bool patterns_name_within(const struct patterns *patterns, const char *folder);
/* True if everything in FOLDER is sure to match. */
bool patterns_cover(const struct patterns *patterns, const char *folder);
/* Appends the patterns of TEXT, rewritten to be relative to FOLDER. */
int patterns_rebase(const char *text, const char *folder, struct buf *out);

/* The ignore rules of one folder, and those of the folders around it in the same work tree. */
struct ignore_scope {
    const struct ignore_scope *outer;
    size_t prefix; /* the length of the folder's path, with its slash */
    struct patterns patterns;
};

/* SCOPE may be NULL. */
bool scope_ignores(const struct ignore_scope *scope, const char *path, bool is_folder);
/* True if everything in FOLDER is sure to be ignored, unless it has rules of its own. */
bool scope_covers(const struct ignore_scope *scope, const char *folder);
