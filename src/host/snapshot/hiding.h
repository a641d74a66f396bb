/* Decides which files a box does not get: those that files.hide matches, and those that the table
 * of credentials (lib/policy/credentials.h) recognizes, unless files.show names them. */
#pragma once

#include "lib/policy/credentials.h"
#include "lib/policy/patterns.h"
#include "lib/policy/policy.h"

/* In the list of hidden files, the prefix for a file that lost only its secret lines. */
#define PART_OF "a part of "

struct hiding {
    struct patterns hide;
    struct patterns show;
    bool with_table;      /* also use the table of credentials */
    struct buf signature; /* the patterns and the table as text, to notice a change */
};

/* The state that everything in a folder inherits. The top folder has { 0 }. */
struct hiding_scope {
    bool hidden; /* still entered, since files.show may name something inside */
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
    FOLDER_SECRET, /* according to the table; files that git tracks there are not secret */
    FOLDER_HIDDEN,
};

/* Updates SCOPE, the parent folder's, to the scope of the folder PATH. */
enum folder_verdict hiding_enter(const struct hiding *hiding, struct hiding_scope *scope,
                                 const char *path);
/* Computes the scope of FOLDER from the top. True if FOLDER or a folder above it is hidden. */
bool hiding_reach(const struct hiding *hiding, const char *folder, struct hiding_scope *scope);
/* True if a pattern hides the file. Otherwise *ROW is what the table has for it, or NULL. */
bool hiding_test(const struct hiding *hiding, const struct hiding_scope *scope, const char *path,
                 const struct credential **row);
/* As hiding_test, for a caller that has no scope. Hidden folders count too. */
bool hiding_test_path(const struct hiding *hiding, const char *path, const struct credential **row);
/* Tests the file at PATH in DIR against ROW, and appends to SHOWN as credential_classify does. A
 * link is not followed, so only its name counts. */
enum secrecy hiding_classify(const struct credential *row, int dir, const char *path,
                             struct buf *shown);
/* True if the table would withhold any of the file at PATH in the workspace DIR. */
bool hiding_finds_secret(int dir, const char *path);
