/* The one table of files in which developers keep credentials. */
#pragma once

#include "lib/base/strlist.h"

/* No more of a file than this is read to judge it. */
#define CREDENTIAL_READ_MAX (64 * KIB)

enum credential_test {
    IS_SECRET,        /* by its name alone */
    IS_SECRET_FOLDER, /* the same, with all that is in it */
    HAS_SECRET_LINES, /* settings, of which only the lines with a credential are withheld */
    IF_SECRET_LINE,   /* withheld whole if it has such a line, since it cannot do without one */
    IF_HAS_KEY,       /* if a private key or a login is anywhere in it */
    IF_IS_KEY,        /* if it is nothing but that; the name itself says little */
};

struct credential {
    const char *path; /* for fnmatch, in lower case; with a slash, as it lies in a home folder */
    enum credential_test test;
    bool in_packages; /* it counts in an installed package too, where most keys are for tests */
};

/* Whose files a folder holds. */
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

/* The row for PATH, of which the last two names count; or NULL. */
const struct credential *credential_named(const char *path, bool is_folder, bool in_package);
/* True for public keys and templates, whatever folder they are in. */
bool credential_is_public(const char *path);
/* OUTER is that of the folder's parent. */
enum packaging packaging_in(const char *folder, enum packaging outer);
/* CONTENT is the file, or its first CREDENTIAL_READ_MAX bytes. For SECRECY_LINES, appends to SHOWN
 * the content with a comment in place of each secret line. */
enum secrecy credential_judge(const struct credential *row, const struct buf *content,
                              struct buf *shown);
/* True if PATH is a tool's settings, and CONTENT has secret lines. SHOWN is then as above. */
bool credential_withholds_lines(const char *path, const struct buf *content, struct buf *shown);
/* Appends EDITED, which came from such a SHOWN, with the secret lines of ORIGINAL in place of those
 * comments. -EINVAL unless it has just as many, or has none and is a flat list of settings. */
int credential_restore(const struct buf *original, const struct buf *edited, struct buf *out);
