/* What the host and cordon-changes send each other, on the program's standard input and output. It
 * is run as `cordon-changes MODE UID`, and changes to UID if root starts it. */
#pragma once

#include <stdint.h>

#define CHANGES_PROGRAM "cordon-changes"
#define CHANGES_SCAN "--scan"                   /* lists a box's changes */
#define CHANGES_CHECK_CONTENT "--check-content" /* says whether files' contents are hazards */
#define CHANGES_BINARY_HUNK "--binary-hunk"     /* encodes a file as a hunk of a binary patch */
#define CHANGES_EDIT "--edit" /* runs the editor of edit.h in the folder CHANGES_FD_WORKSPACE */
#define CHANGES_FINISH "--finish-edits"

enum {
    CHANGES_FD_WORKSPACE = 3,
    CHANGES_FD_BOX, /* only a scan gets the box's folder and the new pack */
    CHANGES_FD_PACK,
    CHANGES_FD_COUNT,
};

enum change_scan_depth {
    CHANGE_SCAN_COUNT,      /* only counts, which leave out what has been applied to a branch */
    CHANGE_SCAN_HASH,       /* the list of changes */
    CHANGE_SCAN_FREEZE,     /* the list, and the files' contents in the new pack */
    CHANGE_SCAN_CHECKPOINT, /* as CHANGE_SCAN_FREEZE, for what changed since the last checkpoint */
};

/* The box's index follows this, as a list of changes. */
struct change_scan_request {
    uint32_t depth;
    uint32_t with_ignored;
    uint64_t pack;
    uint64_t room;   /* bytes that the new pack may take */
    int64_t started; /* when the box was made, in nanoseconds */
};

enum git_use {
    GIT_UNUSED, /* the box's .git has no object of its own, and so no commit */
    GIT_USED,
    GIT_TAMPERED, /* the box's .git holds a link or special file that could mislead or hang git */
};

/* A content check is a series of these headers, each followed by its two inputs. */
struct content_question {
    enum content_kind {
        CONTENT_LINK,    /* the link's path, and its target */
        CONTENT_PACKAGE, /* the old and the new package.json or composer.json */
        CONTENT_HEAD,    /* the path of a file named HEAD, and its content */
    } kind;
    uint32_t lengths[2];
};

/* The one-byte answer to each question. Every value but CONTENT_HARMLESS is a hazard. */
enum content_answer {
    CONTENT_UNKNOWN,
    CONTENT_HARMLESS,
    CONTENT_LEAVES_TREE,
    CONTENT_ENTERS_GIT,
    CONTENT_UNCLEAR_JSON,
    CONTENT_INSTALL_SCRIPT,
    CONTENT_GIT_HOOK,
    CONTENT_GIT_HEAD,
};
