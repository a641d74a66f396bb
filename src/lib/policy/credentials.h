/* Recognises the files in which developers keep credentials, by name and by content. */
#pragma once

#include "lib/base/strlist.h"

/* The most bytes of a file that are read to classify it. */
#define CREDENTIAL_READ_MAX (64 * KIB)

enum credential_test {
    IS_SECRET,        /* withheld because of its name alone */
    IS_SECRET_FOLDER, /* a folder that is withheld with everything in it */
    HAS_SECRET_LINES, /* settings, of which only the lines with a credential are withheld */
    IF_SECRET_LINE,   /* withheld whole if it has such a line: the format needs every line */
    IF_HAS_KEY,       /* withheld if a private key or a login is anywhere in it */
    IF_IS_KEY,        /* withheld if the whole file is a key; for names that say little */
};

struct credential {
    const char *path; /* for fnmatch, in lower case; with a slash, its path in a home folder */
    enum credential_test test;
    bool in_packages; /* also applies in installed packages, where most keys are for tests */
};

/* Whether a folder holds the user's own files or installed packages. */
enum packaging {
    OWN_FILES,
    IN_VENDOR,
    HOLDS_PACKAGES,
    IN_PACKAGE,
};

enum secrecy {
    SECRECY_NONE,
    SECRECY_LINES,
    SECRECY_WHOLE,
};

/* Ends with { 0 }. */
extern const struct credential credentials[];
/* For a file in a secret folder, and for git's own settings. */
extern const struct credential credential_in_folder, credential_git_config;

/* The row that matches the last two names of PATH, or NULL. */
const struct credential *credential_named(const char *path, bool is_folder, bool in_package);
/* True for public keys and templates, whatever folder they are in. */
bool credential_is_public(const char *path);
/* OUTER is the result for FOLDER's parent. */
enum packaging packaging_in(const char *folder, enum packaging outer);
/* CONTENT is the file, or its first CREDENTIAL_READ_MAX bytes. For SECRECY_LINES, appends to SHOWN
 * the content with a comment in place of each secret line. */
enum secrecy credential_classify(const struct credential *row, const struct buf *content,
                                 struct buf *shown);
/* True if PATH is a tool's settings, and CONTENT has secret lines. SHOWN is then as above. */
bool credential_withholds_lines(const char *path, const struct buf *content, struct buf *shown);
/* EDITED is an edited SHOWN. Appends it to OUT with ORIGINAL's secret lines in place of the
 * comments. -EINVAL unless it has one comment for each, or has none and is a flat list of
 * settings. */
int credential_restore(const struct buf *original, const struct buf *edited, struct buf *out);
