#include "confined/mirror/clone.h"

#include "lib/base/copy.h"
#include "lib/base/file.h"
#include "lib/base/folder.h"
#include "lib/base/text.h"
#include "lib/base/tree_walk.h"

#include <limits.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

/* Landlock checks each step against every folder above it, so depth costs time. */
#define CLONE_DEPTH_MAX 2048
#define SPARE_SPACE (16 * MIB)

struct cloner {
    int to; /* the copy of the folder that the walk is in */
    size_t depth;
    int links;               /* the copy of each file with several names, under its inode number */
    char name[NAME_MAX + 1]; /* of the latest entry, for error messages */
};

/* An overlay keeps its own marks among the user attributes. */
static int clone_attributes(int from, int to)
{
    static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    ssize_t len = flistxattr(from, names, sizeof names);
    if (len < 0)
        return errno == ENOTSUP ? 0 : last_errno();
    for (const char *name = names; name < names + len; name += strlen(name) + 1) {
        if (!text_after(name, "user."))
            continue;
        ssize_t size = fgetxattr(from, name, value, sizeof value);
        if (size < 0 || fsetxattr(to, name, value, (size_t)size, 0) < 0)
            return last_errno();
    }
    return 0;
}

/* The mode comes after the attributes, which only a writable file takes. */
static int clone_metadata(int from, int to)
{
    struct stat status;
    TRY(clone_attributes(from, to));
    if (fstat(from, &status) < 0 || fchmod(to, status.st_mode & ALLPERMS) < 0 ||
        futimens(to, (struct timespec[]){ status.st_atim, status.st_mtim }) < 0)
        return last_errno();
    return 0;
}

/* A fork must not take the last of the disk from the boxes that are running. */
static int check_room(int folder, const struct stat *status)
{
    struct statfs disk;
    if (fstatfs(folder, &disk) < 0 || disk.f_blocks == 0)
        return 0;
    uint64_t room = disk.f_bavail * (uint64_t)disk.f_bsize;
    return room < (uint64_t)status->st_blocks * 512 + SPARE_SPACE ? -ENOSPC : 0;
}

static int clone_file(int from_dir, int to_dir, const char *name)
{
    AUTO_CLOSE int from = open_beneath(from_dir, name, O_RDONLY | O_NONBLOCK);
    struct stat status;
    TRY(from);
    if (fstat(from, &status) < 0 || !S_ISREG(status.st_mode))
        return -ESTALE;
    AUTO_CLOSE int to = create_beneath(to_dir, name, O_WRONLY | O_EXCL, 0600);
    TRY(to);
    TRY(copy_whole(from, to, (uint64_t)status.st_size));
    return clone_metadata(from, to);
}

static int clone_link(int from_dir, int to_dir, const char *name)
{
    static char target[PATH_MAX + 1];
    ssize_t len = readlinkat(from_dir, name, target, PATH_MAX);
    TRY(len < 0 ? last_errno() : 0);
    target[len] = '\0';
    return symlinkat(target, to_dir, name) < 0 ? last_errno() : 0;
}

static int clone_content(int from_dir, int to_dir, const char *name, const struct stat *status)
{
    TRY(check_room(to_dir, status));
    return (S_ISLNK(status->st_mode) ? clone_link : clone_file)(from_dir, to_dir, name);
}

static int clone_shared(const struct cloner *self, int from_dir, const char *name,
                        const struct stat *status)
{
    char inode[24];
    snprintf(inode, sizeof inode, "%jx", (uintmax_t)status->st_ino);
    if (linkat(self->links, inode, self->to, name, 0) == 0)
        return 0;
    /* The name in `links` is the one too many, so it becomes the last of the file's own. */
    if (errno == EMLINK)
        return renameat(self->links, inode, self->to, name) < 0 ? last_errno() : 0;
    TRY(errno == ENOENT ? clone_content(from_dir, self->to, name, status) : last_errno());
    return linkat(self->to, name, self->links, inode, 0) < 0 ? last_errno() : 0;
}

static int enter(struct cloner *self, const char *name, const struct stat *status)
{
    if (self->depth == CLONE_DEPTH_MAX)
        return -ELOOP;
    TRY(check_room(self->to, status));
    TRY(mkdirat(self->to, name, 0700) < 0 ? last_errno() : 0);
    AUTO_CLOSE int inner = open_beneath(self->to, name, O_RDONLY | O_DIRECTORY);
    TRY(inner);
    close_fd(&self->to);
    self->to = take_fd(&inner);
    self->depth++;
    return TREE_ENTER;
}

/* A socket is left out, because nothing in the fork listens on it. */
static int visit(void *context, int folder, const char *name)
{
    struct cloner *self = context;
    struct stat status;
    text_copy(self->name, sizeof self->name, name);
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return last_errno();
    if (S_ISDIR(status.st_mode))
        return enter(self, name, &status);
    if (S_ISFIFO(status.st_mode) || (S_ISCHR(status.st_mode) && status.st_rdev == 0))
        return mknodat(self->to, name, status.st_mode, 0) < 0 ? last_errno() : 0;
    if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
        return 0;
    return status.st_nlink > 1 ? clone_shared(self, folder, name, &status)
                               : clone_content(folder, self->to, name, &status);
}

/* No box can reach the copy yet, so its ".." is safe to follow. */
static int leave(void *context, int folder, const char *name)
{
    struct cloner *self = context;
    AUTO_CLOSE int from = open_beneath(folder, name, O_RDONLY | O_DIRECTORY);
    AUTO_CLOSE int outer = openat(self->to, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    TRY(outer < 0 ? last_errno() : from);
    TRY(clone_metadata(from, self->to));
    close_fd(&self->to);
    self->to = take_fd(&outer);
    self->depth--;
    return 0;
}

static int clone_top(struct cloner *self, int from)
{
    AUTO_CLOSE int top = open_beneath(from, ".", O_RDONLY | O_DIRECTORY);
    AUTO_STRLIST struct strlist names = { 0 };
    TRY(self->to);
    TRY(top < 0 ? top : folder_list(top, &names));
    for (size_t i = 0; i < names.count; i++) {
        TRY(tree_walk(top, names.items[i], &(struct tree_visitor){ visit, leave, self }));
        /* The walk does not leave a folder that moved while it was there. */
        if (self->depth > 0)
            return -ESTALE;
    }
    return clone_metadata(top, self->to);
}

int clone_folder(int from, int to, int links, struct error *err)
{
    struct cloner self = { open_beneath(to, ".", O_RDONLY | O_DIRECTORY), 0, links, "." };
    int result = clone_top(&self, from);
    close_fd(&self.to);
    if (result == -ELOOP && self.depth == CLONE_DEPTH_MAX)
        return fail(err, result, "it has folders more than %d deep", CLONE_DEPTH_MAX);
    if (result == -ESTALE)
        return fail(err, result, "it changed while it was being read; try again");
    return result < 0 ? fail(err, result, "%s: %m", self.name) : 0;
}
