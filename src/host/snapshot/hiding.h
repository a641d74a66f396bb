/* What a box is not given: the matches of files.hide, and the credentials that the table knows,
 * unless files.show names them. */
#pragma once

#include "lib/policy/credentials.h"
#include "lib/policy/patterns.h"
#include "lib/policy/policy.h"

/* In the list of what was hidden, before a file that lost only its secret lines. */
#define PART_OF "a part of "

struct hiding {
    struct patterns hide;
    struct patterns show;
    bool with_table;
    struct buf signature; /* the patterns and the table as text, to notice a change */
};

/* What a folder hands down to all that is in it. { 0 } is the top. */
struct hiding_scope {
    bool hidden; /* but entered, since `show` may name something in it */
    bool shown;
    bool is_secret_folder;
    bool in_git;
    enum packaging packaging;
};

void hiding_free(struct hiding *hiding);
/* Either list may be NULL. */
int hiding_init(struct hiding *hiding, const struct strlist *hide, const struct strlist *show,
                bool with_table);

enum folder_verdict {
    FOLDER_ENTERED,
    FOLDER_SECRET, /* by the table; what git tracks in it is no secret */
    FOLDER_HIDDEN,
};

/* Turns SCOPE from that of the folder's parent into its own. */
enum folder_verdict hiding_enter(const struct hiding *hiding, struct hiding_scope *scope,
                                 const char *path);
/* The scope in FOLDER, found from the top. Gives true if it or a folder above it is hidden. */
bool hiding_reach(const struct hiding *hiding, const char *folder, struct hiding_scope *scope);
/* True if a pattern hides the file. Otherwise *ROW is what the table has for it, or NULL. */
bool hiding_test(const struct hiding *hiding, const struct hiding_scope *scope, const char *path,
                 const struct credential **row);
/* The same for a caller that has no scope. A file in a hidden folder is hidden. */
bool hiding_test_path(const struct hiding *hiding, const char *path, const struct credential **row);
/* Judges the file at PATH in DIR by its row, and appends to SHOWN as credential_judge does. A link
 * goes by its name alone. */
enum secrecy hiding_judge(const struct credential *row, int dir, const char *path,
                          struct buf *shown);
/* True if the table would withhold any of the file at PATH in the workspace DIR. */
bool hiding_finds_secret(int dir, const char *path);
