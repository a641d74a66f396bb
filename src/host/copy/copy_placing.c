/* Moves a box's files from the staging folder to the user's. Nothing changes the staged tree any
 * more, and all of it is checked before the first file moves. */
#include "host/copy/transfer.h"
#include "host/diff/hazards.h"
#include "host/snapshot/hiding.h"
#include "lib/base/copy.h"
#include "lib/base/fd.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <linux/openat2.h>
#include <sys/syscall.h>

struct placing {
    struct transfer *transfer;
    int staged;
    const struct destination *to;
    struct origin origin;
    struct changes found; /* each folder comes before what it holds */
};

static void placing_free(struct placing *self)
{
    origin_free(&self->origin);
    changes_free(&self->found);
}

/* Lists what the staged folder PATH holds, and removes each .git. */
static int survey(struct placing *self, const char *path)
{
    AUTO_CLOSE int folder = open_beneath(self->staged, path, O_PATH | O_DIRECTORY);
    AUTO_STRLIST struct strlist names = { 0 };
    int result = folder < 0 ? folder : folder_list(folder, &names);
    strlist_sort(&names);
    for (size_t i = 0; result == 0 && i < names.count; i++) {
        const char *name = names.items[i];
        AUTO_FREE char *inner = path_join(path, name);
        struct stat status;
        if (!inner || fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            return last_errno();
        const struct version version = version_of(&status);
        if (name_is_git(name, strlen(name)))
            result = transfer_note(&self->transfer->left_out, inner,
                                   "git would run what the box named there", NULL)
                         ?: tree_remove(folder, name);
        else if (strlen(inner) > CHANGE_PATH_MAX)
            result = -ENAMETOOLONG;
        else if (!changes_add(&self->found, inner, NULL, &version))
            result = -ENOMEM;
        else if (S_ISDIR(status.st_mode))
            result = survey(self, inner);
    }
    return result;
}

/* The kernel follows the link, within the copy alone. A link that dangles there fails too, because
 * it could lead on through a link that the user already has. */
static bool leads_into_copy(const struct placing *self, const char *path)
{
    AUTO_CLOSE int top = open_beneath(self->staged, self->to->name, O_PATH | O_DIRECTORY);
    const char *inner = self->to->name[0] ? path_within(path, self->to->name) : path;
    struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_BENEATH };
    for (;;) {
        AUTO_CLOSE int fd = (int)syscall(SYS_openat2, top, inner, &how, sizeof how);
        /* A rename anywhere on the machine can make a look-up of ".." ask to be repeated. */
        if (fd >= 0 || errno != EAGAIN)
            return fd >= 0;
    }
}

/* The mode is 0 if nothing is there, as when a parent is a link or a file that is to be replaced.
 */
static int existing_mode(const struct placing *self, const char *path, mode_t *mode)
{
    AUTO_CLOSE int fd = open_beneath(self->to->fd, path, O_PATH | O_NOFOLLOW);
    struct stat status = { 0 };
    int result = fd < 0 ? fd : fstat(fd, &status) < 0 ? last_errno() : 0;
    *mode = status.st_mode;
    return result == -ENOENT || result == -ENOTDIR || result == -ELOOP ? 0 : result;
}

/* Why not even --force writes WHOLE, the absolute form of an entry's PATH; or NULL. */
static const char *why_protected(const struct placing *self, const char *path, const char *whole,
                                 mode_t existing)
{
    const struct state *state = self->transfer->state;
    const char *in_project = path_within(whole, self->transfer->box->workspace);
    if (path_within(whole, state->config) || path_within(whole, state->path))
        return "it would lie in Cordon's own configuration or state";
    if (in_project && existing && !S_ISDIR(existing) &&
        (changes_find_above(&self->origin.withheld, in_project) ||
         hiding_finds_secret(self->to->fd, path)))
        return "yours holds what was hidden from the box; copy the box's under another name";
    return NULL;
}

static int check_entry(struct placing *self, struct change *entry)
{
    struct transfer *transfer = self->transfer;
    mode_t existing, mode = entry->after.mode;
    if (S_ISLNK(mode) && !leads_into_copy(self, entry->path)) {
        entry->after.mode = 0;
        return transfer_note(&transfer->left_out, entry->path,
                             "it is a link to something that is not copied with it", NULL);
    }
    transfer->files += !S_ISDIR(mode);
    transfer->bytes += S_ISREG(mode) ? entry->after.size : 0;
    TRY(existing_mode(self, entry->path, &existing));
    AUTO_FREE char *whole = path_join(self->to->folder, entry->path);
    const char *why = whole ? why_protected(self, entry->path, whole, existing) : NULL;
    if (!whole || why)
        return whole ? transfer_note(&transfer->blockers, entry->path, why, NULL) : -ENOMEM;
    if (S_ISDIR(existing) && !S_ISDIR(mode))
        return transfer_note(&transfer->blockers, entry->path,
                             "you have a folder there, which is never replaced", NULL);
    if (existing && !S_ISDIR(existing) && !transfer->force)
        return transfer_note(&transfer->blockers, entry->path, "it exists; --force replaces it",
                             NULL);
    return 0;
}

/* `offset` is the entry's number in the list of what was found. */
static int load_staged(const void *source, const struct version *version, struct buf *out)
{
    const struct placing *self = source;
    const char *path = self->found.items[version->offset].path;
    if (S_ISLNK(version->mode)) {
        char *room = buf_reserve(out, version->size);
        ssize_t len = room ? readlinkat(self->staged, path, room, version->size) : -1;
        buf_commit(out, len < 0 ? 0 : (size_t)len);
        return len < 0 ? -EIO : 0;
    }
    AUTO_CLOSE int fd = open_beneath(self->staged, path, O_RDONLY | O_NONBLOCK);
    return fd < 0 ? fd : fd_read_all(fd, out);
}

/* Lists, by their paths from TOP, the files that land in the project, or those that do not. */
static int list_files(const struct placing *self, const char *top, bool in_project,
                      struct changes *files)
{
    for (size_t i = 0; i < self->found.count; i++) {
        struct version version = self->found.items[i].after;
        AUTO_FREE char *whole = path_join(self->to->folder, self->found.items[i].path);
        version.offset = i;
        if (!whole || (version_has_content(&version) &&
                       (path_within(whole, self->transfer->box->workspace) != NULL) == in_project &&
                       !changes_add(files, path_within(whole, top), NULL, &version)))
            return -ENOMEM;
    }
    changes_sort(files);
    return 0;
}

/* In the project, a hazard that comes along in a folder is refused, as an apply would refuse it.
 * Elsewhere, or if the user named that very file, it is only reported. */
static int check_hazards(struct placing *self, bool in_project)
{
    struct transfer *transfer = self->transfer;
    AUTO_CHANGES struct changes files = { 0 };
    struct box site = *transfer->box;
    const struct strlist none = { 0 }, *followed = in_project ? &self->origin.followed : &none;
    site.workspace = in_project ? site.workspace : self->to->folder;
    TRY(list_files(self, site.workspace, in_project, &files));
    hazards_find(&(struct hazard_context){ &site, followed, &files, load_staged, self }, &files);
    for (EACH_CHANGE(at, &files)) {
        const char *path = self->found.items[at->after.offset].path;
        if (!at->hazard)
            continue;
        AUTO_FREE char *why = text_format("%s; --force copies it all the same", at->hazard);
        if (in_project && !transfer->force && !text_equal(path, self->to->name))
            TRY(why ? transfer_note(&transfer->blockers, path, why, NULL) : -ENOMEM);
        else
            TRY(transfer_note(&transfer->hazards, path, at->hazard, NULL));
    }
    return 0;
}

static int check_all(struct placing *self)
{
    TRY(origin_load(self->transfer->box->fd, &self->origin, NULL));
    TRY(survey(self, ""));
    for (size_t i = 0; i < self->found.count; i++)
        TRY(check_entry(self, &self->found.items[i]));
    return check_hazards(self, true) ?: check_hazards(self, false);
}

static int place_folder(const struct placing *self, int to, const char *name, mode_t mode)
{
    struct stat status;
    bool exists = fstatat(to, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    if (exists && S_ISDIR(status.st_mode))
        return 0;
    if (exists && self->transfer->force)
        unlinkat(to, name, 0);
    return mkdirat(to, name, mode & ACCESSPERMS) < 0 ? last_errno() : 0;
}

static int place_entry(const struct placing *self, const struct change *entry, mode_t allowed)
{
    const char *name = path_name(entry->path);
    AUTO_FREE char *parent = path_parent(entry->path);
    AUTO_CLOSE int to = parent ? open_beneath(self->to->fd, parent, O_PATH | O_DIRECTORY) : -ENOMEM;
    TRY(to);
    if (S_ISDIR(entry->after.mode))
        return place_folder(self, to, name, entry->after.mode);
    TRY(chown_if_root(self->staged, entry->path, 0));
    if (S_ISREG(entry->after.mode) &&
        fchmodat(self->staged, entry->path, entry->after.mode & allowed, 0) < 0)
        return last_errno();
    unsigned flags = self->transfer->force ? 0 : RENAME_NOREPLACE;
    /* Some network file systems know no flags. */
    if (renameat2(self->staged, entry->path, to, name, flags) == 0 ||
        (errno == EINVAL && renameat(self->staged, entry->path, to, name) == 0))
        return 0;
    return last_errno();
}

int copy_place(struct transfer *transfer, int staged, const struct destination *to,
               struct error *err)
{
    AUTO(placing_free) struct placing self = { transfer, staged, to };
    AUTO_FREE char *whole = path_join(to->folder, to->name);
    int result = whole ? check_all(&self) : -ENOMEM;
    if (result < 0)
        return fail(err, result, "cannot copy into %s: %m", to->folder);
    if (transfer->blockers.keys.count > 0)
        return fail(err, -EEXIST, "nothing was copied into %s, because of these", to->folder);
    TRY(transfer_record(transfer, "out", whole, err));
    mode_t mask = umask(0);
    umask(mask);
    for (EACH_CHANGE(entry, &self.found))
        if (entry->after.mode && (result = place_entry(&self, entry, ACCESSPERMS & ~mask)) < 0)
            return fail_at(err, result, entry->path, "cannot be written");
    return 0;
}
