#include "lib/base/file.h"

#include "lib/base/error.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define LINKS_MAX 40

int (*open_without_openat2)(int dir, const char *path, int flags, mode_t mode);

static int open_resolved(int dir, const char *path, int flags, mode_t mode, uint64_t resolve)
{
    if (open_without_openat2)
        return open_without_openat2(dir, path, flags, mode);
    struct open_how how = {
        .flags = (unsigned)(flags | O_CLOEXEC | (flags & O_PATH ? 0 : O_NOCTTY)),
        .mode = mode,
        .resolve = resolve | RESOLVE_NO_SYMLINKS,
    };
    long fd = TEMP_FAILURE_RETRY(syscall(SYS_openat2, dir, path[0] ? path : ".", &how, sizeof how));
    return fd < 0 ? last_errno() : (int)fd;
}

int open_beneath(int dir, const char *path, int flags)
{
    return open_resolved(dir, path, flags, 0, RESOLVE_BENEATH);
}

int create_beneath(int dir, const char *path, int flags, mode_t mode)
{
    return open_resolved(dir, path, flags | O_CREAT, mode, RESOLVE_BENEATH);
}

int open_exactly(const char *path, int flags)
{
    return path[0] == '/' ? open_resolved(AT_FDCWD, path, flags, 0, 0) : -EINVAL;
}

int make_folders_beneath(int dir, const char *path, mode_t mode)
{
    int whole = open_beneath(dir, path, O_RDONLY | O_DIRECTORY);
    if (whole != -ENOENT)
        return whole;
    char copy[PATH_MAX], *rest = NULL;
    TRY(text_copy(copy, sizeof copy, path));
    AUTO_CLOSE int current = open_beneath(dir, ".", O_PATH | O_DIRECTORY);
    for (char *name = strtok_r(copy, "/", &rest); name; name = strtok_r(NULL, "/", &rest)) {
        TRY(current);
        if (mkdirat(current, name, mode) < 0 && errno != EEXIST)
            return last_errno();
        AUTO_CLOSE int parent = take_fd(&current);
        current = open_beneath(parent, name, O_PATH | O_DIRECTORY);
    }
    TRY(current);
    return open_beneath(current, ".", O_RDONLY | O_DIRECTORY);
}

int file_read(int dir, const char *path, struct buf *out)
{
    AUTO_CLOSE int fd = openat(dir, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? last_errno() : fd_read_all(fd, out);
}

int file_write_existing(int dir, const char *path, const char *text)
{
    AUTO_CLOSE int fd = openat(dir, path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? last_errno() : fd_write_all(fd, text, strlen(text));
}

static int write_draft(int dir, const char *name, const void *bytes, size_t len,
                       enum durability how)
{
    AUTO_CLOSE int fd = create_beneath(dir, name, O_WRONLY | O_TRUNC, 0600);
    TRY(fd);
    TRY(fd_write_all(fd, bytes, len));
    return how == SURVIVES_POWER_LOSS && fsync(fd) < 0 ? last_errno() : 0;
}

int file_replace(int dir, const char *name, const void *bytes, size_t len, enum durability how)
{
    char draft[NAME_MAX + 1];
    if (snprintf(draft, sizeof draft, ".%s.%d", name, (int)gettid()) >= (int)sizeof draft)
        return -ENAMETOOLONG;
    int result = write_draft(dir, draft, bytes, len, how);
    if (result == 0 && renameat(dir, draft, dir, name) < 0)
        result = last_errno();
    if (result < 0) {
        unlinkat(dir, draft, 0);
        return result;
    }
    return how == SURVIVES_POWER_LOSS && fsync(dir) < 0 ? last_errno() : 0;
}

int file_lock(int dir, const char *name)
{
    AUTO_CLOSE int fd = create_beneath(dir, name, O_RDWR, 0600);
    TRY(fd);
    return TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0 ? last_errno() : take_fd(&fd);
}

static bool passes_through(const char *path, const char *folder, int *links_left)
{
    char front[PATH_MAX], target[PATH_MAX];
    if (text_copy(front, sizeof front, path) < 0)
        return false;
    for (char *slash; (slash = strrchr(front, '/')); *slash = '\0') {
        AUTO_FREE char *parent = path_parent(front);
        AUTO_FREE char *real = parent ? realpath(parent, NULL) : NULL;
        if (real && path_within(real, folder) && !text_equal(slash, "/.."))
            return true;
        ssize_t len = real ? readlink(front, target, sizeof target - 1) : -1;
        if (len < 0)
            continue;
        target[len] = '\0';
        AUTO_FREE char *next = path_join(real, target);
        if (!next || --*links_left < 0 || passes_through(next, folder, links_left))
            return true;
    }
    return false;
}

bool file_passes_through(const char *path, const char *folder)
{
    int links_left = LINKS_MAX;
    return passes_through(path, folder, &links_left);
}
