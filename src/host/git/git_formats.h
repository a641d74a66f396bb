/* What git prints and stores, as text. Nothing here touches the file system. In a struct version
 * from git, `hash` is the object's id, and `size` is the length of that id in bytes. */
#pragma once

#include "host/state/history.h"

#define ATTRIBUTES_FILE ".gitattributes"
#define LFS_FILTER "lfs"
#define INDEX_LISTING "ls-files", "-z", "-v", "--stage"
#define INDEX_UPDATE "update-index", "-z", "--index-info"
#define DIFF_TREE "diff-tree", "-r", "-z", "--no-commit-id", "--ignore-submodules=none"
#define FILTER_LISTING "check-attr", "-z", "--stdin", "filter"

enum index_flag {
    INDEX_MAY_BE_ABSENT = 1, /* skip-worktree or assume-unchanged: absent is not deleted */
    INDEX_CHECKED_OUT = 2,   /* left out at the start, and now present with the content git has */
};

struct object_id {
    char text[OBJECT_ID_MAX + 1];
};

/* The id that TEXT starts with, or "". */
struct object_id object_id_in(const char *text);
struct object_id version_id(const struct version *version);
/* Sets VERSION to the object that the text ID starts with. */
bool version_set_id(struct version *version, const char *id);

/* The ref that the file HEAD names, or "" if it is detached, as a new string. */
char *git_branch_in(const struct buf *head);

/* Appends the ref of a line "ID NAME", if it is one, with the id as its `after` version. */
int git_parse_ref(const char *line, struct changes *refs);
/* Appends the file packed-refs, which is OLD, without the refs in REMOVED. */
int git_drop_packed_refs(const char *old, const struct changes *removed, struct buf *out);

/* Reads a field of INDEX_LISTING into `after`, `flags` and `path`, which points into FIELD. */
bool git_parse_index_entry(const char *field, struct change *entry);
/* Appends the `after` versions that `ls-tree -r -z` printed. */
int git_parse_tree(const struct buf *listing, struct changes *list);
/* Appends what `diff-tree -z` printed. For a merge, `before` is the first parent's. -E2BIG past
 * CHANGES_MAX. */
int git_parse_raw(const struct buf *raw, struct changes *list);
/* Appends the line by which INDEX_UPDATE sets or removes PATH. */
void git_put_index_entry(struct buf *out, const char *path, const struct version *version);

struct filtered_path {
    const char *path;
    const char *filter;
};

/* Moves FOUND, which starts as { 0 }, to the next filtered path in what FILTER_LISTING printed. */
bool git_next_filtered(const struct buf *listing, struct filtered_path *found);

/* Appends COMMIT with LINKS in place of its "tree" and "parent" lines. Signatures are left out,
 * since they would no longer verify. */
int git_relink_commit(const struct buf *commit, const char *links, struct buf *out);
/* Appends, from what `git log --format=raw` printed, the headers that its other formats leave out.
 */
int git_put_other_headers(const char *raw, struct buf *out);
/* Appends COMMIT's author, committer and message, as `git fast-import` reads them. */
int git_put_import_header(const char *commit, struct buf *out);

#define GIT_CRYPT_MARK "\0GITCRYPT"
#define LFS_POINTER_MAX 1024

/* The SHA-256 of the content that an LFS pointer stands for, or "" if TEXT is no pointer. */
struct object_id lfs_pointer_target(const char *text);
