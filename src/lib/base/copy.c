#include "lib/base/copy.h"

#include "lib/base/error.h"
#include "lib/base/file.h"

#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>

/* Gives the bytes moved: 0 at the end of FROM. */
static ssize_t copy_some(int from, off_t at, int to, off_t offset, size_t len)
{
    off_t source = at, target = offset;
    ssize_t moved = copy_file_range(from, &source, to, &target, len, 0);
    if (moved > 0)
        return moved;
    char chunk[64 * KIB];
    ssize_t got = TEMP_FAILURE_RETRY(pread(from, chunk, MIN(len, sizeof chunk), at));
    moved = got <= 0 ? got : TEMP_FAILURE_RETRY(pwrite(to, chunk, (size_t)got, offset));
    return moved < 0 ? last_errno() : moved;
}

int copy_range(int from, int to, uint64_t offset, uint64_t size)
{
    for (off_t at = 0; at < (off_t)size;) {
        off_t data = lseek(from, at, SEEK_DATA);
        if (data < 0 && errno == ENXIO)
            return 0;
        at = MAX(at, data);
        off_t hole = lseek(from, at, SEEK_HOLE);
        for (off_t end = hole > at ? MIN(hole, (off_t)size) : (off_t)size; at < end;) {
            ssize_t moved = copy_some(from, at, to, (off_t)offset + at, (size_t)(end - at));
            if (moved <= 0)
                return (int)moved;
            at += moved;
        }
    }
    return 0;
}

int copy_whole(int from, int to, uint64_t size)
{
    if (ioctl(to, FICLONE, from) == 0)
        return 0;
    TRY(copy_range(from, to, 0, size));
    return ftruncate(to, (off_t)size) < 0 ? last_errno() : 0;
}

int copy_file(int from_dir, const char *from_path, int to_dir, const char *to_name, mode_t mode)
{
    AUTO_CLOSE int from = openat(from_dir, from_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (from < 0 || fstat(from, &status) < 0)
        return last_errno();
    if (!S_ISREG(status.st_mode))
        return -EINVAL;
    AUTO_CLOSE int to = create_beneath(to_dir, to_name, O_WRONLY | O_EXCL, mode);
    TRY(to);
    TRY(copy_whole(from, to, (uint64_t)status.st_size));
    const struct timespec times[2] = { status.st_atim, status.st_mtim };
    return futimens(to, times) < 0 ? last_errno() : take_fd(&to);
}

int chown_if_root(int dir, const char *name, uid_t owner)
{
    if (geteuid() == 0 &&
        fchownat(dir, name, owner, owner, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) < 0)
        return last_errno();
    return 0;
}

int make_owned_parents(int dir, char *path, uid_t owner)
{
    for (char *slash = path; (slash = strchr(slash, '/')); slash++) {
        *slash = '\0';
        AUTO_CLOSE int folder = make_folders_beneath(dir, path, 0755);
        *slash = '/';
        TRY(folder < 0 ? folder : chown_if_root(folder, "", owner));
    }
    return 0;
}
