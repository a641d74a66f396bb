/* Copies one file for a snapshot. The base is taken from the same bytes that the copy gets, so the
 * two agree even if the user is writing the file. */
#include "host/snapshot/snapshot.h"
#include "lib/base/copy.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/units.h"

#include <limits.h>
#include <string.h>

#define SMALL_FILE (64 * KIB)
#define CLOCK_TICK_NS 20000000

static bool share_from(const struct changes *list, const char *path, struct version *version)
{
    const struct change *earlier = changes_find(list, path);
    if (!earlier || !earlier->after.pack || !version_same_content(&earlier->after, version))
        return false;
    version->pack = earlier->after.pack;
    version->offset = earlier->after.offset;
    return true;
}

static bool share_content(const struct snapshot *snapshot, const char *path,
                          struct version *version)
{
    const struct later_snapshot *later = snapshot->later;
    return later
               ? share_from(later->synced, path, version) || share_from(later->first, path, version)
               : share_from(&snapshot->earlier_base, path, version);
}

/* A file system's clock may lag the system's by a tick, or keep only every other second. */
bool snapshot_is_recent(const struct snapshot *snapshot, const struct stat *status)
{
    int64_t margin = status->st_ctim.tv_nsec ? CLOCK_TICK_NS : 2 * NANOSECONDS_PER_SECOND;
    return version_of(status).ctime + margin >= snapshot->box->copied * 1000;
}

struct change *snapshot_find_unchanged(const struct snapshot *snapshot, const struct changes *base,
                                       int from, const char *path)
{
    struct change *first = changes_find(base, path);
    struct stat status;
    if (!first || (first->flags & CHANGE_STAND_IN) ||
        fstatat(from, path_name(path), &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        snapshot_is_recent(snapshot, &status))
        return NULL;
    const struct version found = version_of(&status);
    bool is_same = version_git_mode(&found) == version_git_mode(&first->after) &&
                   found.size == first->after.size && found.mtime == first->after.mtime;
    return is_same ? first : NULL;
}

int snapshot_keep(struct snapshot *snapshot, const char *path, const void *bytes, size_t len,
                  struct version *version)
{
    content_hash(bytes, len, version);
    return share_content(snapshot, path, version)
               ? 0
               : contents_keep(&snapshot->contents, bytes, version);
}

static int finish_copy(const struct snapshot *snapshot, int copy, const struct stat *original,
                       struct version *version)
{
    const struct timespec times[2] = { original->st_atim, original->st_mtim };
    struct stat status;
    if (chown_if_root(copy, "", snapshot->box->uid) < 0 || futimens(copy, times) < 0 ||
        fstat(copy, &status) < 0)
        return last_errno();
    *version = version_of(&status);
    return 0;
}

static int copy_small(struct snapshot *snapshot, int file, int copy, const struct stat *original,
                      const char *path, struct version *version)
{
    char bytes[SMALL_FILE];
    size_t len = 0;
    for (ssize_t got = 1; got > 0 && len < (size_t)original->st_size; len += (size_t)got)
        if ((got = TEMP_FAILURE_RETRY(read(file, bytes + len, sizeof bytes - len))) < 0)
            return last_errno();
    TRY(fd_write_all(copy, bytes, len));
    TRY(finish_copy(snapshot, copy, original, version));
    return snapshot_keep(snapshot, path, bytes, len, version);
}

static int copy_large(struct snapshot *snapshot, int file, int copy, const struct stat *original,
                      const char *path, struct version *version)
{
    TRY(copy_whole(file, copy, (uint64_t)original->st_size));
    TRY(finish_copy(snapshot, copy, original, version));
    /* A diff cannot show a file this large, so the base needs only its metadata. */
    if (version->size > FILE_SIZE_MAX)
        return 0;
    TRY(content_hash_file(copy, version));
    return share_content(snapshot, path, version)
               ? 0
               : contents_keep_file(&snapshot->contents, copy, version);
}

static int copy_link(struct snapshot *snapshot, int from, int to, const char *path,
                     struct version *version)
{
    const char *name = path_name(path);
    char target[PATH_MAX] = { 0 };
    struct stat status;
    if (readlinkat(from, name, target, sizeof target - 1) < 0 ||
        fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == EINVAL ? -ENOENT : last_errno();
    const struct timespec times[2] = { status.st_atim, status.st_mtim };
    if (symlinkat(target, to, name) < 0 || chown_if_root(to, name, snapshot->box->uid) < 0 ||
        utimensat(to, name, times, AT_SYMLINK_NOFOLLOW) < 0 ||
        fstatat(to, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return last_errno();
    *version = version_of(&status);
    return snapshot_keep(snapshot, path, target, strlen(target), version);
}

int snapshot_file(struct snapshot *snapshot, int from, int to, const char *path, bool is_link,
                  struct version *version)
{
    if (is_link)
        return copy_link(snapshot, from, to, path, version);
    AUTO_CLOSE int file = open_beneath(from, path_name(path), O_RDONLY | O_NONBLOCK);
    if (file < 0)
        return file == -ELOOP || file == -ENXIO ? -ENOENT : file;
    struct stat original;
    if (fstat(file, &original) < 0 || !S_ISREG(original.st_mode))
        return -ENOENT;
    AUTO_CLOSE int copy =
        create_beneath(to, path_name(path), O_RDWR | O_EXCL, original.st_mode & ACCESSPERMS);
    TRY(copy);
    return (size_t)original.st_size <= SMALL_FILE
               ? copy_small(snapshot, file, copy, &original, path, version)
               : copy_large(snapshot, file, copy, &original, path, version);
}

int snapshot_put(struct snapshot *snapshot, const char *path, const void *bytes, size_t len,
                 uint8_t flags)
{
    struct stat original;
    struct change entry = { (char *)path, .flags = flags };
    if (fstatat(snapshot->root, path, &original, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : last_errno();
    AUTO_CLOSE int copy =
        create_beneath(snapshot->copy, path, O_RDWR | O_EXCL, original.st_mode & ACCESSPERMS);
    TRY(copy < 0 ? copy : fd_write_all(copy, bytes, len));
    TRY(finish_copy(snapshot, copy, &original, &entry.after));
    TRY(snapshot_keep(snapshot, path, len ? bytes : "", len, &entry.after));
    pthread_mutex_lock(&snapshot->lock);
    bool is_added = changes_add_copy(&snapshot->base, &entry);
    pthread_mutex_unlock(&snapshot->lock);
    return is_added ? 0 : -ENOMEM;
}
