/* Makes the edits of edit.h in a hostile tree. It runs in the box, or confined to a stopped box's
 * folder. All edits are checked before the first is made. */
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/changeset/change.h"
#include "lib/changeset/edit.h"

#include <limits.h>
#include <stdio.h>
#include <sys/param.h>

/* Always the same name, so that what an interrupted edit left can be found. */
#define ARRIVING ".cordon-arriving-e4c1a7"
#define SAID_MAX 100
#define STEPS_PER_SIGN 64

enum found {
    FOUND_BEFORE,
    FOUND_AFTER,
    FOUND_OTHER,
};

struct item {
    struct edit edit;
    off_t content; /* where that starts in the list */
    enum found found;
};

struct editor {
    int root;
    int list;
    struct item *items;
    size_t count;
    struct strlist paths;   /* owns the items' paths */
    struct strlist removed; /* sorted */
};

static void editor_free(struct editor *self)
{
    free(self->items);
    strlist_free(&self->paths);
    strlist_free(&self->removed);
}

static void report(const char *path, const char *why)
{
    AUTO_BUF struct buf line = { 0 };
    text_escape(&line, path, strlen(path), ESCAPE_LINE);
    buf_printf(&line, ": %s\n", why);
    fd_write_all(STDOUT_FILENO, line.data, line.len);
}

/* The host gives up on a box that is silent for long. */
static void show_life(size_t step)
{
    if (step % STEPS_PER_SIGN == STEPS_PER_SIGN - 1)
        fd_write_all(STDOUT_FILENO, "\n", 1);
}

static int load(struct editor *self)
{
    AUTO_BUF struct buf bytes = { 0 };
    struct edit edit;
    int more;
    while ((more = edit_read(self->list, &bytes, &edit)) > 0) {
        TRY(strlist_add(&self->paths, edit.path));
        TRY(edit.before.mode && !edit.after.mode ? strlist_add(&self->removed, edit.path) : 0);
        edit.path = self->paths.items[self->count];
        struct item *item = ARRAY_APPEND(self->items, self->count);
        off_t end = lseek(self->list, (off_t)edit.after.size, SEEK_CUR);
        TRY(!item ? -ENOMEM : end < 0 ? last_errno() : 0);
        *item = (struct item){ edit, end - (off_t)edit.after.size };
    }
    strlist_sort(&self->removed);
    return more;
}

/* Passes SIZE bytes of FROM through the checksum, and on to TO unless that is -1. */
static int pass_on(int from, uint64_t size, int to, uint64_t *sum)
{
    static char chunk[64 * KIB];
    for (size_t len; size > 0; size -= len) {
        len = MIN(sizeof chunk, size);
        TRY(fd_read_exactly(from, chunk, len));
        if (sum)
            *sum = edit_sum(*sum, chunk, len);
        TRY(to < 0 ? 0 : fd_write_all(to, chunk, len));
    }
    return 0;
}

/* Of the permissions, only those in COMPARED count. */
static bool holds(int root, const char *path, const struct stat *status,
                  const struct edit_side *side, mode_t compared)
{
    bool is_link = S_ISLNK(status->st_mode);
    if (((status->st_mode ^ side->mode) & (is_link ? S_IFMT : S_IFMT | compared)) ||
        (uint64_t)status->st_size != side->size)
        return false;
    char target[PATH_MAX];
    uint64_t sum = EDIT_SUM_START;
    AUTO_CLOSE int fd =
        open_beneath(root, path, is_link ? O_PATH | O_NOFOLLOW : O_RDONLY | O_NONBLOCK);
    if (!is_link)
        return pass_on(fd, side->size, -1, &sum) == 0 && sum == side->sum;
    ssize_t len = readlinkat(fd, "", target, sizeof target);
    return len >= 0 && edit_sum(sum, target, (size_t)len) == side->sum;
}

/* The mode is 0 if nothing is there, as when a parent is no folder. */
static int look(int root, const char *path, struct stat *status)
{
    AUTO_CLOSE int fd = open_beneath(root, path, O_PATH | O_NOFOLLOW);
    *status = (struct stat){ 0 };
    if (fd < 0)
        return fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP ? 0 : fd;
    return fstat(fd, status) < 0 ? last_errno() : 0;
}

static bool has_content(const struct stat *status)
{
    return S_ISREG(status->st_mode) || S_ISLNK(status->st_mode);
}

/* True if nothing is lost by removing PATH after the edits' own removals. A FIFO holds nothing. */
static bool is_clear(const struct editor *self, const char *path, int depth)
{
    struct stat status;
    if (depth > DEPTH_MAX || look(self->root, path, &status) < 0)
        return false;
    if (!S_ISDIR(status.st_mode))
        return !has_content(&status) || strlist_has_sorted(&self->removed, path);
    AUTO_CLOSE int folder = open_beneath(self->root, path, O_PATH | O_DIRECTORY);
    AUTO_STRLIST struct strlist names = { 0 };
    bool is_all_clear = folder_list(folder, &names) == 0;
    for (size_t i = 0; is_all_clear && i < names.count; i++) {
        AUTO_FREE char *inner = path_join(path, names.items[i]);
        is_all_clear = inner && is_clear(self, inner, depth + 1);
    }
    return is_all_clear;
}

/* True if the nearest parent of PATH that exists is a folder that can be written, or is clear. */
static bool has_place(const struct editor *self, const char *path)
{
    char parent[PATH_MAX];
    struct stat status = { 0 };
    text_copy(parent, sizeof parent, path);
    while (!status.st_mode && parent[0]) {
        *(strrchr(parent, '/') ?: parent) = '\0';
        if (look(self->root, parent, &status) < 0)
            return false;
    }
    return S_ISDIR(status.st_mode) ? faccessat(self->root, parent[0] ? parent : ".", W_OK, 0) == 0
                                   : is_clear(self, parent, 0);
}

static enum found compare(const struct editor *self, const struct edit *edit)
{
    struct stat status;
    if (look(self->root, edit->path, &status) < 0)
        return FOUND_OTHER;
    if (has_content(&status)
            ? holds(self->root, edit->path, &status, &edit->after, ACCESSPERMS)
            : !edit->after.mode || (S_ISDIR(status.st_mode) && S_ISDIR(edit->after.mode)))
        return FOUND_AFTER;
    bool takes_any = edit->before.mode == EDIT_ANYTHING;
    bool is_expected =
        has_content(&status)
            ? takes_any || holds(self->root, edit->path, &status, &edit->before, S_IXUSR)
            : (takes_any || !edit->before.mode) && is_clear(self, edit->path, 0);
    return is_expected && has_place(self, edit->path) ? FOUND_BEFORE : FOUND_OTHER;
}

/* True if finding the edit's result shows that it was made. */
static bool changes_something(const struct edit *edit)
{
    return !S_ISDIR(edit->after.mode) && edit->before.mode != EDIT_ANYTHING &&
           (((edit->before.mode ^ edit->after.mode) & (S_IFMT | S_IXUSR)) ||
            edit->before.sum != edit->after.sum);
}

static bool is_folder_at(const struct editor *self, const char *path)
{
    struct stat status;
    return look(self->root, path, &status) < 0 || S_ISDIR(status.st_mode);
}

static const char *why_blocked(const struct editor *self, const struct edit *edit)
{
    if (!has_place(self, edit->path))
        return "one of its folders is a file or a link there, or cannot be written";
    if (is_folder_at(self, edit->path))
        return "it is a folder there, with files that would be lost";
    if (text_ends_with(edit->path, ".lock") && !edit->after.mode)
        return "git is at work there, or was killed and left this file";
    return edit->before.mode ? "it has just been changed there" : "a file there would be lost";
}

static bool may_go_on(struct editor *self, bool finishes)
{
    size_t others = 0;
    bool has_begun = false;
    for (struct item *at = self->items; at && at < self->items + self->count; at++) {
        show_life((size_t)(at - self->items));
        at->found = compare(self, &at->edit);
        has_begun |= at->found == FOUND_AFTER && changes_something(&at->edit);
        if (at->found == FOUND_OTHER && !finishes && others++ < SAID_MAX)
            report(at->edit.path, why_blocked(self, &at->edit));
    }
    return finishes ? has_begun : others == 0;
}

/* Git knows a repository by the folders in .git, so those stay for as long as its HEAD. */
static void remove_empty_parents(const struct editor *self, const char *path)
{
    int root = self->root;
    char folder[PATH_MAX];
    text_copy(folder, sizeof folder, path);
    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        AUTO_FREE char *above = path_parent(folder);
        AUTO_CLOSE int parent = above ? open_beneath(root, above, O_PATH | O_DIRECTORY) : -1;
        if (parent >= 0 && text_equal(path + (path_name(folder) - folder), ".git/HEAD") &&
            is_clear(self, folder, 0) && tree_remove(parent, ".git") == 0)
            continue;
        if (parent < 0 ||
            (text_equal(path_name(above), ".git") && faccessat(parent, "HEAD", F_OK, 0) == 0) ||
            unlinkat(parent, path_name(folder), AT_REMOVEDIR) < 0)
            return;
    }
}

static int remove_file(int root, const char *path)
{
    AUTO_FREE char *above = path_parent(path);
    AUTO_CLOSE int parent = above ? open_beneath(root, above, O_PATH | O_DIRECTORY) : -ENOMEM;
    TRY(parent);
    return unlinkat(parent, path_name(path), 0) < 0 && errno != ENOENT ? last_errno() : 0;
}

static void remove_arriving(int root, const char *path)
{
    AUTO_FREE char *left = text_format("%.*s" ARRIVING, (int)(path_name(path) - path), path);
    if (left)
        remove_file(root, left);
}

/* Opens the folder PATH, after making it and its parents. A FIFO or socket in the way goes. */
static int make_folder(int root, const char *path, mode_t mode)
{
    int folder = make_folders_beneath(root, path, mode);
    if (folder != -ENOTDIR)
        return folder;
    struct stat status;
    AUTO_FREE char *above = path_parent(path);
    AUTO_CLOSE int parent = above ? make_folder(root, above, 0755) : -ENOMEM;
    TRY(parent < 0 ? parent : look(root, path, &status));
    TRY(has_content(&status) ? -ENOTDIR : remove_file(root, path));
    return make_folders_beneath(root, path, mode);
}

static int make_link(int list, const struct edit_side *link, int folder)
{
    char target[PATH_MAX] = { 0 };
    TRY(link->size < sizeof target ? fd_read_exactly(list, target, link->size) : -ENAMETOOLONG);
    return symlinkat(target, folder, ARRIVING) < 0 ? last_errno() : 0;
}

/* A running box may have written the file since it was checked. That version gets another name. */
static int keep_if_changed(const struct edit *edit, int folder)
{
    struct stat status;
    const char *name = path_name(edit->path);
    TRY(look(folder, name, &status));
    if (!has_content(&status) || edit->before.mode == EDIT_ANYTHING ||
        holds(folder, name, &status, &edit->before, S_IXUSR))
        return 0;
    char kept[NAME_MAX + 1];
    for (int n = 1; n == 1 || faccessat(folder, kept, F_OK, AT_SYMLINK_NOFOLLOW) == 0; n++)
        snprintf(kept, sizeof kept, "%.200s" EDIT_KEPT_SUFFIX "%.0d", name, n > 1 ? n : 0);
    report(edit->path, "the box changed it meanwhile; its version now ends in " EDIT_KEPT_SUFFIX);
    return renameat(folder, name, folder, kept) < 0 ? last_errno() : 0;
}

static int take_away(const struct editor *self, const struct edit *edit)
{
    AUTO_FREE char *above = path_parent(edit->path);
    AUTO_CLOSE int folder = above ? open_beneath(self->root, above, O_PATH | O_DIRECTORY) : -ENOMEM;
    TRY(folder < 0 ? folder : keep_if_changed(edit, folder));
    return remove_file(folder, path_name(edit->path));
}

static int move_in(int folder, const struct edit *edit)
{
    const char *name = path_name(edit->path);
    TRY(keep_if_changed(edit, folder));
    if (renameat(folder, ARRIVING, folder, name) == 0)
        return 0;
    TRY(errno == EISDIR ? tree_remove(folder, name) : last_errno());
    return renameat(folder, ARRIVING, folder, name) < 0 ? last_errno() : 0;
}

/* A watcher may wait for a write and not for a rename, so the file is touched under its name. */
static int make_file(int list, const struct edit *edit, int folder)
{
    AUTO_CLOSE int fd = create_beneath(folder, ARRIVING, O_WRONLY | O_EXCL, 0600);
    TRY(fd < 0 ? fd : pass_on(list, edit->after.size, fd, NULL));
    TRY(fchmod(fd, edit->after.mode & ACCESSPERMS) < 0 ? last_errno() : 0);
    TRY(move_in(folder, edit));
    const struct timespec time = { edit->mtime / NANOSECONDS_PER_SECOND,
                                   edit->mtime ? edit->mtime % NANOSECONDS_PER_SECOND : UTIME_NOW };
    futimens(fd, (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, time });
    return 0;
}

static int put(const struct editor *self, const struct item *item)
{
    const struct edit *edit = &item->edit;
    bool is_folder = S_ISDIR(edit->after.mode);
    AUTO_FREE char *path = is_folder ? strdup(edit->path) : path_parent(edit->path);
    mode_t mode = is_folder ? (edit->after.mode & ACCESSPERMS) | S_IRWXU : 0755;
    AUTO_CLOSE int folder = path ? make_folder(self->root, path, mode) : -ENOMEM;
    if (folder < 0 || is_folder)
        return MIN(folder, 0);
    TRY(tree_remove(folder, ARRIVING));
    TRY(lseek(self->list, item->content, SEEK_SET) < 0 ? last_errno() : 0);
    int result = S_ISLNK(edit->after.mode)
                     ? make_link(self->list, &edit->after, folder) ?: move_in(folder, edit)
                     : make_file(self->list, edit, folder);
    if (result < 0)
        unlinkat(folder, ARRIVING, 0);
    return result;
}

/* Removals come first, because they may clear the way. Emptied folders go last, so that one that
 * gets a new file stays the same folder for whoever is in it or watches it.
 * When a list is being finished, a file that the box has changed counts as edited only if no
 * earlier edit was missing. */
static enum edit_outcome make_edits(const struct editor *self)
{
    bool has_missed = false;
    for (int writes = 0; writes < 2; writes++) {
        for (const struct item *at = self->items; at && at < self->items + self->count; at++) {
            if ((at->edit.after.mode != 0) != writes)
                continue;
            show_life((size_t)(at - self->items));
            has_missed |= at->found == FOUND_BEFORE;
            bool is_late = at->found == FOUND_OTHER && has_missed && changes_something(&at->edit) &&
                           has_place(self, at->edit.path) && !is_folder_at(self, at->edit.path);
            if (at->found != FOUND_BEFORE && !is_late)
                continue;
            int result = writes ? put(self, at) : take_away(self, &at->edit);
            if (result < 0) {
                report(at->edit.path, strerror(-result));
                return EDITS_PARTLY_MADE;
            }
        }
    }
    for (size_t i = 0; i < self->removed.count; i++)
        remove_empty_parents(self, self->removed.items[i]);
    return EDITS_MADE;
}

enum edit_outcome editor_run(int root, int list, bool finishes)
{
    AUTO(editor_free) struct editor self = { root, list };
    int result = lseek(list, 0, SEEK_SET) < 0 ? last_errno() : load(&self);
    if (result < 0) {
        report("the list of edits", strerror(-result));
        return finishes ? EDITS_PARTLY_MADE : EDITS_NOT_MADE;
    }
    for (size_t i = 0; finishes && i < self.count; i++)
        remove_arriving(root, self.paths.items[i]);
    return may_go_on(&self, finishes) ? make_edits(&self) : EDITS_NOT_MADE;
}
