/* A change is one path in two states. The base, a diff and an apply's steps are lists of them. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strlist.h"

#include <sys/stat.h>

#define HASH_BYTES 32

#define DEPTH_MAX 200
#define CHANGE_PATH_MAX 3072
#define CHANGES_MAX 500000
#define FILE_SIZE_MAX (512 * MIB)
#define TOTAL_SIZE_MAX (2048 * MIB)
#define HOLES_MAX (128 * MIB)

/* The mode that git gives a submodule's pointer. */
#define MODE_GITLINK 0160000

/* What a path holds. A link's content is its target. A submodule's pointer has no content: its hash
 * is the commit's id, and its size is the length of that id in bytes. */
struct version {
    uint32_t mode; /* type and permissions, or 0 if nothing is there */
    uint64_t size;
    uint8_t hash[HASH_BYTES];
    uint64_t pack; /* where the content is kept, or 0 if it is not */
    uint64_t offset;
    uint64_t inode;
    int64_t mtime; /* nanoseconds */
    int64_t ctime;
};

enum change_flag {
    CHANGE_IGNORED = 1,    /* by git, when the box started */
    CHANGE_NO_BASE = 2,    /* in a layer, and edited by the user since the box started */
    CHANGE_REPOSITORY = 4, /* a folder of the base that is the top of a work tree */
    CHANGE_VISITED = 8,    /* a temporary mark for code that walks the list */
    CHANGE_STAND_IN = 16,  /* in the base: the committed file, in place of one that holds secrets */
};

/* Why a change can be neither shown nor applied. */
enum omission {
    NOT_OMITTED,
    OMITTED_LARGE,
    OMITTED_SPARSE,
    OMITTED_TOTAL,
    OMITTED_DEEP,
    OMITTED_DISK,
    OMITTED_LINES,
    OMITTED_UNHELD,
    OMISSION_KINDS,
};

struct change {
    char *path;
    struct version before;
    struct version after;
    uint8_t flags;
    uint8_t omission;
    /* These are worked out for a review, and never stored. */
    struct change *partner; /* the other half of a rename */
    const char *hazard;
    bool hides_text; /* git takes it for a binary, but a person should read it */
};

struct changes {
    struct change *items;
    size_t count;
};

#define AUTO_CHANGES AUTO(changes_free)
/* For reading a list: `for (EACH_CHANGE(change, list))`. */
#define EACH_CHANGE(at, list)                     \
    const struct change *at = (list)->items;      \
    (at) && (at) < (list)->items + (list)->count; \
    (at)++

/* Fills in all but the content's hash and location. Drops the setuid, setgid and sticky bits. */
struct version version_of(const struct stat *status);
/* As git has it: 0, 0100644, 0100755, 0120000, 040000 or MODE_GITLINK. */
uint32_t version_git_mode(const struct version *version);
bool version_same_content(const struct version *one, const struct version *other);
bool version_equal(const struct version *one, const struct version *other);
/* As version_equal, and with the same permissions. */
bool version_identical(const struct version *one, const struct version *other);
/* True if both describe one inode, with no sign of a write between them. */
bool version_same_stamp(const struct version *one, const struct version *other);
/* A regular file or a link. */
bool version_has_content(const struct version *version);
/* True if a submodule's pointer was added, moved or removed. */
bool change_is_gitlink(const struct change *change);
/* True if only its mode or, for a rename, its name has changed. */
bool change_keeps_content(const struct change *change);

/* Sets the error "PATH WHAT", with the path escaped. The text of CODE follows, unless WHAT ends in
 * advice after a semicolon or a comma. */
int error_at(struct error *err, int code, const char *path, const char *what);
#define fail_at(err, code, path, what) error_code(error_at(err, code, path, what))
/* Appends "PATH: WHY", escaped for a terminal. */
int blocker_add(struct strlist *blockers, const char *path, const char *why, struct error *err);

const char *omission_text(enum omission omission);

void changes_free(struct changes *list);
/* BEFORE and AFTER may be NULL, for nothing. Gives NULL when memory runs out. */
struct change *changes_add(struct changes *list, const char *path, const struct version *before,
                           const struct version *after);
/* As changes_add, with all the fields of ORIGINAL. */
struct change *changes_add_copy(struct changes *list, const struct change *original);
/* Appends the paths and versions of MORE. */
int changes_append(struct changes *list, const struct changes *more);
/* Moves the items of MORE to the end of LIST. */
int changes_move(struct changes *list, struct changes *more);
/* By path, so that a folder comes before what it holds. */
void changes_sort(struct changes *list);
/* Sorts, and keeps one item for each path. */
void changes_sort_distinct(struct changes *list);
/* The functions below need sorted lists. */
struct change *changes_find(const struct changes *list, const char *path);
/* Where PATH is, or would be. */
size_t changes_position(const struct changes *list, const char *path);
/* The items beneath FOLDER, as a view into LIST that must not be freed. */
struct changes changes_beneath(const struct changes *list, const char *folder);
/* The item for PATH or for its nearest parent folder, not counting the top of the tree. */
struct change *changes_find_above(const struct changes *list, const char *path);
/* Moves the items of NEWER into LIST, replacing those that have the same paths. */
int changes_overlay(struct changes *list, struct changes *newer);

void buf_put_changes(struct buf *buf, const struct changes *list);
/* Fails the reader unless the paths are in order, distinct, and safe to write beneath a tree. */
void reader_changes(struct reader *reader, struct changes *list);
/* The same for a list that is only ever written into a box, whose paths may lie in .git. */
void reader_changes_with_git(struct reader *reader, struct changes *list);

/* True for every name that some file system treats as ".git", such as ".GIT" or "git~1". */
bool name_is_git(const char *name, size_t len);
/* Relative, within the limits, and with no empty, ".", ".." or .git part. */
bool path_is_plain(const char *path);
