/* Moves the files of an apply into place. For step N, the staging folder holds the new file as N
 * before the move, and the replaced file as N.old after it. No link is ever followed. */
#include "host/apply/attributes.h"
#include "host/apply/journal.h"
#include "host/apply/steps.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#include <limits.h>
#include <sys/param.h>

/* Past this many steps, syncing the whole file system is quicker than syncing each file. */
#define SYNCED_SINGLY_MAX 100

static struct short_name slot_name(size_t number, const char *suffix)
{
    struct short_name name;
    snprintf(name.text, sizeof name.text, "%zu%s", number, suffix);
    return name;
}

static bool is_bulk(const struct staging *staging)
{
    return staging->steps->count > SYNCED_SINGLY_MAX;
}

/* Opens what a new file at PATH inherits from: the file it replaces, or the nearest folder. */
static int open_attribute_source(int root, const char *path, struct stat *status)
{
    char above[PATH_MAX];
    TRY(text_copy(above, sizeof above, path));
    AUTO_CLOSE int source = open_beneath(root, path, O_PATH | O_NOFOLLOW);
    if (fstat(source, status) == 0 && S_ISREG(status->st_mode))
        return take_fd(&source);
    close_fd(&source);
    while (source < 0 && above[0]) {
        *(strrchr(above, '/') ?: above) = '\0';
        source = open_beneath(root, above, O_PATH | O_DIRECTORY);
    }
    return fstat(source, status) < 0 ? last_errno() : take_fd(&source);
}

static int inherit_owner(int root, const char *path, int dir, const char *name)
{
    struct stat owner;
    AUTO_CLOSE int source = open_attribute_source(root, path, &owner);
    TRY(source);
    const int flags = AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW;
    if (geteuid() == 0)
        return fchownat(dir, name, owner.st_uid, owner.st_gid, flags) < 0 ? last_errno() : 0;
    if (S_ISREG(owner.st_mode) || (owner.st_mode & S_ISGID))
        (void)!fchownat(dir, name, (uid_t)-1, owner.st_gid, flags);
    return 0;
}

static int inherit_attributes(const struct staging *staging, const char *path, int fd)
{
    struct stat status;
    AUTO_BUF struct buf attributes = { 0 };
    AUTO_CLOSE int source = open_attribute_source(staging->root, path, &status);
    TRY(source);
    const struct change *kept = staging->attributes && !S_ISREG(status.st_mode)
                                    ? changes_find(staging->attributes, path)
                                    : NULL;
    TRY(kept ? contents_load(&staging->contents, &kept->after, &attributes)
             : attributes_read(source, &attributes));
    return attributes_write(fd, &attributes);
}

static int make_link(const struct staging *staging, const char *name, const char *path,
                     const struct version *version)
{
    AUTO_BUF struct buf target = { .limit = PATH_MAX };
    TRY(contents_load(&staging->contents, version, &target));
    if (symlinkat(buf_text(&target), staging->dir, name) < 0)
        return last_errno();
    return inherit_owner(staging->root, path, staging->dir, name);
}

/* A file gets the present time, so that make sees it as new. Only an ignored file that an undo puts
 * back gets its old time, which tells a scan of a layer that the user has not edited it. */
static int make_file(const struct staging *staging, const char *name, const struct change *step,
                     const struct version *version)
{
    if (S_ISLNK(version->mode))
        return make_link(staging, name, step->path, version);
    AUTO_CLOSE int fd = create_beneath(staging->dir, name, O_WRONLY | O_EXCL, 0600);
    TRY(fd);
    TRY(contents_send(&staging->contents, version, fd));
    TRY(inherit_owner(staging->root, step->path, fd, ""));
    TRY(inherit_attributes(staging, step->path, fd));
    const struct timespec old = { version->mtime / 1000000000, version->mtime % 1000000000 };
    if ((step->flags & CHANGE_IGNORED) && version->mtime > 0)
        futimens(fd, (const struct timespec[]){ old, old });
    /* Some file systems have no modes. */
    if (fchmod(fd, version->mode & ACCESSPERMS) < 0 && errno != EPERM && errno != EOPNOTSUPP)
        return last_errno();
    return !is_bulk(staging) && fsync(fd) < 0 ? last_errno() : 0;
}

static int make_staging_folder(struct staging *staging)
{
    if (staging->dir < 0)
        staging->dir = make_folders_beneath(staging->root, staging->name, 0700);
    return staging->dir < 0 ? staging->dir : 0;
}

static int sync_staging(const struct staging *staging)
{
    if (is_bulk(staging))
        return syncfs(staging->dir) < 0 ? last_errno() : 0;
    return fsync(staging->dir) < 0 || fsync(staging->root) < 0 ? last_errno() : 0;
}

int staging_fill(struct staging *staging, struct error *err)
{
    /* The .gitignore makes `git add` and `git clean` skip the staging folder. */
    int result = make_staging_folder(staging)
                     ?: file_replace(staging->dir, ".gitignore", "*\n", 2, SURVIVES_KILL);
    for (size_t i = 0; result == 0 && i < staging->steps->count; i++) {
        const struct change *step = &staging->steps->items[i];
        progress("writing file %zu of %zu", i + 1, staging->steps->count);
        if (version_has_content(&step->after))
            result = make_file(staging, slot_name(i, "").text, step, &step->after);
        if (result < 0)
            return contents_failure(result, step->path, err);
    }
    progress_end();
    result = result ?: sync_staging(staging);
    return result < 0 ? fail(err, result, "cannot write in the workspace: %m") : 0;
}

/* Never replaces anything. */
static int move(int from, const char *from_name, int to, const char *to_name)
{
    if (renameat2(from, from_name, to, to_name, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EINVAL)
        return last_errno();
    /* The file system lacks RENAME_NOREPLACE, so a short race between check and move remains. */
    if (faccessat(to, to_name, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return -EEXIST;
    return renameat(from, from_name, to, to_name) < 0 ? last_errno() : 0;
}

static int make_folder(int root, int parent, const char *path, mode_t mode)
{
    const char *name = path_name(path);
    bool is_new = mkdirat(parent, name, mode & ACCESSPERMS) == 0;
    if (!is_new && errno != EEXIST)
        return last_errno();
    AUTO_CLOSE int dir = open_beneath(parent, name, O_PATH | O_DIRECTORY);
    struct stat made;
    if (dir < 0 || !is_new)
        return dir < 0 ? dir : 0;
    if (fstat(dir, &made) == 0 && (made.st_mode ^ mode) & ACCESSPERMS)
        chmod(fd_path(dir).text, (made.st_mode & S_ISGID) | (mode & ACCESSPERMS));
    return inherit_owner(root, path, dir, "");
}

static int check_unchanged(int parent, const struct change *step)
{
    struct version now;
    TRY(version_at(parent, path_name(step->path), &now));
    /* Not the ctime, which moving another link to the same file changes. */
    now.ctime = step->before.ctime;
    return version_same_stamp(&now, &step->before) ? 0 : -ESTALE;
}

static int remove_old(const struct staging *staging, size_t number, int parent)
{
    const struct change *step = &staging->steps->items[number];
    const char *name = path_name(step->path);
    /* If the folder cannot be removed and that matters, the step that needs its name fails. */
    if (S_ISDIR(step->before.mode) && !S_ISDIR(step->after.mode))
        unlinkat(parent, name, AT_REMOVEDIR);
    if (!version_has_content(&step->before) || version_has_content(&step->after))
        return 0;
    TRY(check_unchanged(parent, step));
    return move(parent, name, staging->dir, slot_name(number, ".old").text);
}

static int put_new(const struct staging *staging, size_t number, int parent)
{
    const struct change *step = &staging->steps->items[number];
    const char *name = path_name(step->path);
    const struct short_name new = slot_name(number, ""), old = slot_name(number, ".old");
    if (S_ISDIR(step->after.mode))
        return make_folder(staging->root, parent, step->path, step->after.mode);
    if (version_has_content(&step->before)) {
        TRY(check_unchanged(parent, step));
        /* By exchange where possible, so that the name is never missing. */
        if (renameat2(staging->dir, new.text, parent, name, RENAME_EXCHANGE) == 0)
            return move(staging->dir, new.text, staging->dir, old.text);
        TRY(errno == EINVAL ? move(parent, name, staging->dir, old.text) : last_errno());
    }
    return move(staging->dir, new.text, parent, name);
}

/* Gives 1 if NAME in DIR is as VERSION says. */
static int file_matches(int dir, const char *name, const struct version *version)
{
    struct version found;
    TRY(version_at(dir, name, &found));
    if (!version_has_content(&found) || (found.mode ^ version->mode) & S_IFMT ||
        found.size != version->size)
        return 0;
    int result = contents_capture(NULL, dir, name, &found);
    return result == -ESTALE ? 0 : result ?: version_equal(&found, version);
}

static int sync_parents(const struct staging *staging)
{
    for (size_t i = 0; !is_bulk(staging) && i < staging->steps->count; i++) {
        AUTO_CLOSE int parent = open_parent(staging->root, staging->steps->items[i].path, O_RDONLY);
        if (parent >= 0 && fsync(parent) < 0)
            return last_errno();
    }
    return sync_staging(staging);
}

static int step_failure(int code, const char *path, struct error *err)
{
    if (code == -EXDEV)
        return fail_at(err, code, path, "is on another file system than the workspace; exclude it");
    bool has_moved = code == -EEXIST || code == -ENOENT || code == -ELOOP || code == -ENOTDIR;
    if (code == -ESTALE || has_moved)
        return fail_at(err, -ESTALE, path, "changed in your tree just now; try again");
    return fail_at(err, code, path, "cannot be written");
}

int staging_move_in(const struct staging *staging, struct error *err)
{
    const struct change *steps = staging->steps->items;
    size_t count = staging->steps->count;
    for (size_t pass = 0; pass < 2 * count; pass++) {
        /* First the removals, deepest first; then the additions, from the top down. */
        bool is_clearing = pass < count;
        size_t i = is_clearing ? count - 1 - pass : pass - count;
        if (!(is_clearing ? steps[i].before.mode : steps[i].after.mode))
            continue;
        AUTO_CLOSE int parent = open_parent(staging->root, steps[i].path, O_PATH);
        int result = parent < 0 ? parent : (is_clearing ? remove_old : put_new)(staging, i, parent);
        if (result < 0)
            return step_failure(result, steps[i].path, err);
    }
    int result = sync_parents(staging);
    if (result < 0)
        return fail(err, result, "cannot write in the workspace: %m");
    /* Checked last, to catch a program that had an old file open and has written to it since. */
    for (size_t i = 0; i < count; i++)
        if (version_has_content(&steps[i].before) &&
            (result = file_matches(staging->dir, slot_name(i, ".old").text, &steps[i].before)) != 1)
            return step_failure(result ?: -ESTALE, steps[i].path, err);
    return 0;
}

static bool is_staged(const struct staging *staging, size_t number, const char *suffix)
{
    return faccessat(staging->dir, slot_name(number, suffix).text, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Removes a file that the apply added, unless the user has edited it since. */
static int remove_added(const struct staging *staging, size_t number, int parent)
{
    const struct change *step = &staging->steps->items[number];
    const char *name = path_name(step->path);
    if (S_ISDIR(step->after.mode) && !S_ISDIR(step->before.mode))
        unlinkat(parent, name, AT_REMOVEDIR);
    if (!version_has_content(&step->after) || version_has_content(&step->before) ||
        is_staged(staging, number, ""))
        return 0;
    int result = file_matches(parent, name, &step->after);
    return result == 1 && unlinkat(parent, name, 0) < 0 ? last_errno() : MIN(result, 0);
}

/* The user has put another file at the old file's path, and neither may be lost. */
static int rescue_old(const struct staging *staging, size_t number)
{
    const char *path = staging->steps->items[number].path;
    AUTO_FREE char *kept = text_format("cordon-kept%s/%s", strrchr(staging->name, '-'), path);
    AUTO_FREE char *folder = kept ? path_parent(kept) : NULL;
    AUTO_CLOSE int dir = folder ? make_folders_beneath(staging->root, folder, 0777) : -ENOMEM;
    TRY(dir);
    TRY(move(staging->dir, slot_name(number, ".old").text, dir, path_name(path)));
    struct error notice;
    fail_at(&notice, -ESTALE, kept, "is what you had before; you have changed its place since");
    say("%s", notice.text);
    return 0;
}

/* Gives 0 if the old file is still in the tree. Otherwise makes sure that N.old holds it. */
static int find_displaced(const struct staging *staging, size_t number, bool place_is_free)
{
    const struct change *step = &staging->steps->items[number];
    const struct short_name new = slot_name(number, ""), old = slot_name(number, ".old");
    if (is_staged(staging, number, ".old"))
        return 1;
    if (is_staged(staging, number, "")) {
        /* Between the exchange and the renaming, N is the old file. */
        int is_new = file_matches(staging->dir, new.text, &step->after);
        if (is_new != 0)
            return MIN(is_new, 0);
        return move(staging->dir, new.text, staging->dir, old.text) ?: 1;
    }
    if (!place_is_free)
        return 0;
    /* Someone has removed the staging folder, but the content was kept for an undo. */
    unlinkat(staging->dir, "draft", 0);
    TRY(make_file(staging, "draft", step, &step->before));
    return move(staging->dir, "draft", staging->dir, old.text) ?: 1;
}

static int restore(const struct staging *staging, size_t number, int parent)
{
    const struct change *step = &staging->steps->items[number];
    const char *name = path_name(step->path);
    if (S_ISDIR(step->before.mode)) {
        int result =
            parent < 0 ? 0 : make_folder(staging->root, parent, step->path, step->before.mode);
        return result == -ENOTDIR || result == -ELOOP ? 0 : result;
    }
    struct version found = { .mode = S_IFDIR };
    if (parent >= 0)
        TRY(version_at(parent, name, &found));
    int is_ours = version_has_content(&found) ? file_matches(parent, name, &step->after) : 0;
    TRY(is_ours);
    int displaced = find_displaced(staging, number, is_ours || !found.mode);
    if (displaced <= 0)
        return displaced;
    const struct short_name old = slot_name(number, ".old");
    int result = -EEXIST;
    if (is_ours)
        result = renameat(staging->dir, old.text, parent, name) < 0 ? last_errno() : 0;
    else if (!found.mode)
        result = move(staging->dir, old.text, parent, name);
    return result == -EEXIST || result == -ENOTDIR ? rescue_old(staging, number) : result;
}

int staging_roll_back(struct staging *staging, struct error *err)
{
    const struct change *steps = staging->steps->items;
    size_t count = staging->steps->count;
    int result = make_staging_folder(staging);
    for (size_t pass = 0; result == 0 && pass < 2 * count; pass++) {
        bool is_removing = pass < count;
        size_t i = is_removing ? count - 1 - pass : pass - count;
        AUTO_CLOSE int parent = open_parent(staging->root, steps[i].path, O_PATH);
        if (parent < 0 && parent != -ENOENT && parent != -ENOTDIR && parent != -ELOOP)
            result = parent;
        else if (is_removing && parent >= 0)
            result = remove_added(staging, i, parent);
        else if (!is_removing && steps[i].before.mode)
            result = restore(staging, i, parent);
        if (result < 0)
            return fail_at(err, result, steps[i].path, "cannot be put back");
    }
    result = result ?: sync_parents(staging);
    return result < 0 ? fail(err, result, "cannot write in the workspace: %m") : 0;
}
