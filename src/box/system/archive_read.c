#include "box/system/archive.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/xattr.h>

/* The folder that is being filled. It gets its time back afterwards. */
struct parent {
    char *path;
    int fd;
    struct timespec modified;
};

static void record_free(struct archive_record *record)
{
    strlist_free(&record->names);
}

static void leave_parent(struct parent *parent)
{
    futimens(parent->fd, (struct timespec[]){ parent->modified, parent->modified });
    close_fd(&parent->fd);
    free(take_ptr(&parent->path));
}

static int enter_parent(struct parent *parent, int top, const char *child)
{
    AUTO_FREE char *path = strchr(child, '/') ? path_parent(child) : strdup(".");
    if (!path || (parent->path && text_equal(path, parent->path)))
        return path ? 0 : -ENOMEM;
    leave_parent(parent);
    struct stat status;
    TRY(parent->fd = open_beneath(top, path, O_RDONLY | O_DIRECTORY));
    if (fstat(parent->fd, &status) < 0)
        return last_errno();
    parent->modified = status.st_mtim;
    parent->path = take_ptr(&path);
    return 0;
}

/* "." or "./A/B". An empty last name, or one of dots, would stand for another folder. */
static bool is_archive_path(const char *path)
{
    const char *name = path_name(path);
    return text_equal(path, ".") ||
           (text_after(path, "./") && name[0] && !text_equal(name, ".") && !text_equal(name, ".."));
}

static int read_record(struct reader *in, struct archive_record *record)
{
    struct stat *status = &record->status;
    status->st_mode = (mode_t)reader_u64(in);
    status->st_uid = (uid_t)reader_u64(in);
    status->st_gid = (gid_t)reader_u64(in);
    status->st_rdev = reader_u64(in);
    status->st_size = (off_t)reader_u64(in);
    status->st_mtim.tv_sec = (time_t)reader_u64(in);
    status->st_mtim.tv_nsec = (long)reader_u64(in);
    record->first_name = reader_string(in, PATH_MAX);
    record->target = reader_string(in, PATH_MAX);
    TRY(reader_strlist(in, &record->names));
    in->failed |= !is_archive_path(record->path) ||
                  (text_equal(record->path, ".") && !S_ISDIR(status->st_mode)) ||
                  (record->first_name[0] && !is_archive_path(record->first_name));
    return in->failed ? -EBADMSG : 0;
}

/* An earlier archive may have made the folder. What it no longer holds is removed. */
static int make_folder(int parent, const char *name, const struct archive_record *record)
{
    AUTO_CLOSE int folder = open_beneath(parent, name, O_RDONLY | O_DIRECTORY);
    if (folder < 0) {
        unlinkat(parent, name, 0);
        return mkdirat(parent, name, 0700) < 0 ? last_errno()
                                               : open_beneath(parent, name, O_RDONLY);
    }
    AUTO_STRLIST struct strlist names = { 0 };
    TRY(folder_list(folder, &names));
    for (size_t i = 0; i < names.count; i++)
        if (!strlist_has_sorted(&record->names, names.items[i]))
            TRY(tree_remove(folder, names.items[i]));
    fremovexattr(folder, "trusted.overlay.opaque");
    return take_fd(&folder);
}

static int make_link(int top, const char *first_name, int parent, const char *name)
{
    AUTO_FREE char *path = path_parent(first_name);
    AUTO_CLOSE int folder =
        path ? open_beneath(top, path[0] ? path : ".", O_PATH | O_DIRECTORY) : -ENOMEM;
    TRY(folder);
    return linkat(folder, path_name(first_name), parent, name, 0) < 0 ? last_errno() : 0;
}

/* *FD is set for a folder or a regular file. */
static int make_file(int top, int parent, const struct archive_record *record, int *fd)
{
    const char *name = path_name(record->path);
    mode_t mode = record->status.st_mode;
    if (S_ISDIR(mode))
        return *fd = make_folder(parent, name, record);
    if (unlinkat(parent, name, 0) < 0 && errno != ENOENT)
        TRY(tree_remove(parent, name));
    if (S_ISREG(mode) && !record->first_name[0]) {
        TRY(*fd = create_beneath(parent, name, O_WRONLY | O_EXCL, 0600));
        return ftruncate(*fd, record->status.st_size) < 0 ? last_errno() : 0;
    }
    /* A socket is of no use without its server. */
    if (S_ISSOCK(mode) || record->first_name[0])
        return S_ISSOCK(mode) ? 0 : make_link(top, record->first_name, parent, name);
    int made = S_ISLNK(mode) ? symlinkat(record->target, parent, name)
                             : mknodat(parent, name, mode, record->status.st_rdev);
    return made < 0 ? last_errno() : 0;
}

static int write_content(struct reader *in, int fd)
{
    for (;;) {
        size_t len;
        const void *chunk = reader_blob(in, &len);
        if (len == 0)
            return 0;
        if (lseek(fd, (off_t)reader_u64(in), SEEK_SET) < 0)
            return last_errno();
        TRY(fd_write_all(fd, chunk, len));
    }
}

/* The owner comes first, since a change of owner clears setuid bits and capabilities. */
static int set_status(int parent, const struct archive_record *record)
{
    const struct stat *status = &record->status;
    const char *name = path_name(record->path);
    const struct timespec times[] = { status->st_mtim, status->st_mtim };
    if (S_ISSOCK(status->st_mode) || record->first_name[0])
        return 0;
    if (fchownat(parent, name, status->st_uid, status->st_gid, AT_SYMLINK_NOFOLLOW) < 0 ||
        (!S_ISLNK(status->st_mode) && fchmodat(parent, name, status->st_mode & ALLPERMS, 0) < 0) ||
        utimensat(parent, name, times, AT_SYMLINK_NOFOLLOW) < 0)
        return last_errno();
    return 0;
}

/* An attribute that another tier's kernel saved may be unknown to this one. */
static int set_attributes(struct reader *in, int fd)
{
    for (const char *name; (name = reader_string(in, XATTR_NAME_MAX))[0];) {
        size_t len;
        const void *value = reader_blob(in, &len);
        if (fsetxattr(fd, name, value, len, 0) < 0 && errno != ENOTSUP)
            return last_errno();
    }
    return in->failed ? -EBADMSG : 0;
}

/* make_file leaves out a socket. */
static void leave_out_special(struct archive_record *record)
{
    mode_t mode = record->status.st_mode;
    if (S_ISCHR(mode) && record->status.st_rdev == 0) {
        record->status.st_mode = S_IFCHR;
        record->first_name = "";
    } else if (!S_ISDIR(mode) && !S_ISREG(mode) && !S_ISLNK(mode)) {
        record->status.st_mode = S_IFSOCK;
    }
}

static int restore_record(struct reader *in, const struct archived_folder *folder,
                          struct parent *parent, const char *path, const uint8_t *start)
{
    const int top = folder->folder;
    AUTO(record_free) struct archive_record record = { path, start };
    AUTO_CLOSE int fd = -1;
    TRY(read_record(in, &record));
    if (folder->finish_on_host)
        leave_out_special(&record);
    TRY(enter_parent(parent, top, path));
    TRY(make_file(top, parent->fd, &record, &fd));
    TRY(write_content(in, fd));
    if (folder->finish_on_host)
        return folder->finish_on_host(&record, in, fd);
    TRY(set_status(parent->fd, &record));
    if (text_equal(path, "."))
        parent->modified = record.status.st_mtim;
    return set_attributes(in, fd);
}

int archive_restore_records(struct reader *in, const struct archived_folder *folder,
                            struct error *err)
{
    const void *magic = reader_bytes(in, strlen(ARCHIVE_MAGIC));
    if (!magic || memcmp(magic, ARCHIVE_MAGIC, strlen(ARCHIVE_MAGIC)) != 0)
        return fail(err, -EBADMSG, "it is damaged, or from a newer Cordon");
    AUTO(leave_parent) struct parent parent = { .fd = -1 };
    const uint8_t *start = in->next;
    for (const char *path; (path = reader_string(in, PATH_MAX))[0]; start = in->next) {
        int result = restore_record(in, folder, &parent, path, start);
        if (result < 0 && !in->failed)
            return fail(err, result, "cannot make %s: %m", path + 1);
    }
    return reader_finish(in) < 0 ? fail(err, -EBADMSG, "it is damaged") : 0;
}

static int restore_archive(struct archived_folder *folder, const char *name, struct error *err)
{
    AUTO_CLOSE int archive = open_beneath(folder->archives, name, O_RDONLY);
    struct stat status;
    if (archive < 0 || fstat(archive, &status) < 0)
        return fail(err, -errno, "%m");
    size_t size = (size_t)status.st_size;
    void *bytes = mmap(NULL, MAX(size, 1), PROT_READ, MAP_PRIVATE, archive, 0);
    if (bytes == MAP_FAILED)
        return fail(err, -errno, "%m");
    struct reader in = reader_of(bytes, size);
    int result = archive_restore_records(&in, folder, err);
    if (!folder->finish_on_host)
        munmap(bytes, MAX(size, 1));
    folder->archived += size;
    return result;
}

/* A vm's archives reach the host in any order, so a kill may leave a gap. They count up to it. */
int archive_restore(struct archived_folder *folder, struct error *err)
{
    AUTO_STRLIST struct strlist names = { 0 };
    int result = folder_list(folder->archives, &names);
    if (result < 0)
        return fail(err, result, "cannot list the archives: %m");
    for (size_t i = 0; i < names.count; i++)
        if (text_ends_with(names.items[i], strchr(ARCHIVE_WHOLE, '.')))
            folder->first = MAX(folder->first, (unsigned)strtoul(names.items[i], NULL, 10));
    for (unsigned number = folder->first; number > 0; number++) {
        char name[32];
        snprintf(name, sizeof name, number == folder->first ? ARCHIVE_WHOLE : ARCHIVE_PART, number);
        if (!strlist_has(&names, name))
            break;
        if (restore_archive(folder, name, err) < 0)
            return fail_within(err, "archive %s", name);
        folder->last = number;
    }
    archive_tidy(folder);
    return 0;
}
