/* `cordon-init --unpack-setup UID` runs on the host, and confines itself first. It turns the
 * archives of a set-up's box into a tree that an overlay can use as a lower layer.
 *
 * On the host every file has one owner, and no special mode. So the files that had another owner,
 * or such a mode, are also written to one small archive, from which a box with sudo starts. */
#include "box/system/system.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/confine/self.h"
#include "lib/link/system.h"

#include <limits.h>
#include <sys/xattr.h>

#define OPAQUE "overlay.opaque"

/* A record in a mapped archive. */
struct seen {
    const char *path;
    size_t order;
    const uint8_t *start, *attributes, *end;
    bool is_folder;
    bool is_special; /* the tree cannot show it as it was */
    bool is_written;
};

static struct seen *seen;
static size_t seen_count;

static int read_attributes(struct reader *in, struct seen *file, bool *is_opaque)
{
    file->attributes = in->next;
    for (const char *name; (name = reader_string(in, XATTR_NAME_MAX))[0];) {
        size_t len;
        reader_blob(in, &len);
        *is_opaque |= text_equal(name, "trusted." OPAQUE);
        file->is_special |= text_equal(name, "security.capability");
    }
    file->end = in->next;
    return in->failed ? -EBADMSG : 0;
}

static int set_plain_status(int fd, const struct stat *status, bool is_opaque)
{
    bool is_folder = S_ISDIR(status->st_mode);
    mode_t mode = (status->st_mode & (S_ISVTX | ACCESSPERMS)) | (is_folder ? S_IRWXU : S_IRUSR);
    if (is_folder)
        fremovexattr(fd, "user." OPAQUE);
    if ((is_folder && is_opaque && fsetxattr(fd, "user." OPAQUE, "y", 1, 0) < 0) ||
        fchmod(fd, mode) < 0 ||
        futimens(fd, (struct timespec[]){ status->st_mtim, status->st_mtim }) < 0)
        return last_errno();
    return 0;
}

static int finish_file(const struct archive_record *record, struct reader *in, int fd)
{
    const struct stat *status = &record->status;
    struct seen *file = ARRAY_APPEND(seen, seen_count);
    if (!file)
        return -ENOMEM;
    *file = (struct seen){ record->path, seen_count, record->start,
                           .is_folder = S_ISDIR(status->st_mode) };
    file->is_special = !S_ISCHR(status->st_mode) &&
                       (status->st_uid || status->st_gid || status->st_mode & (S_ISUID | S_ISGID));
    bool is_opaque = false;
    TRY(read_attributes(in, file, &is_opaque));
    return fd < 0 ? 0 : set_plain_status(fd, status, is_opaque);
}

static int rank_of(char sign)
{
    return !sign ? 0 : sign == '/' ? 1 : (unsigned char)sign + 1;
}

/* The order of a walk, in which a hard link follows its first name. Newer records come first. */
static int by_walk(const void *first, const void *second)
{
    const struct seen *one = first, *other = second;
    size_t at = 0;
    while (one->path[at] && one->path[at] == other->path[at])
        at++;
    return (rank_of(one->path[at]) - rank_of(other->path[at]))
               ?: (one->order < other->order) - (one->order > other->order);
}

/* A folder loses its attributes: if it were opaque, it would hide its own files in the tree. */
static int write_record(struct seen *file)
{
    AUTO_BUF struct buf no_attributes = { 0 };
    if (file->is_written)
        return 0;
    file->is_written = true;
    if (!file->is_folder)
        return fd_write_all(UNPACK_FD_OWNED, file->start, (size_t)(file->end - file->start));
    TRY(buf_put_string(&no_attributes, ""));
    TRY(fd_write_all(UNPACK_FD_OWNED, file->start, (size_t)(file->attributes - file->start)));
    return fd_write_all(UNPACK_FD_OWNED, no_attributes.data, no_attributes.len);
}

static bool is_in_tree(const char *path)
{
    AUTO_CLOSE int file = open_beneath(UNPACK_FD_TREE, path, O_PATH | O_NOFOLLOW);
    return file >= 0;
}

static int write_special_files(void)
{
    static struct seen *chain[PATH_MAX]; /* a file, after the folders that hold it */
    size_t depth = 0;
    for (struct seen *file = seen; file < seen + seen_count; file++) {
        if (file > seen && text_equal(file->path, file[-1].path))
            continue;
        while (depth > 0 && !path_within(file->path, chain[depth - 1]->path))
            depth--;
        chain[depth++] = file;
        for (size_t i = file->is_special && is_in_tree(file->path) ? 0 : depth; i < depth; i++)
            TRY(write_record(chain[i]));
    }
    return 0;
}

static int write_owned(void)
{
    AUTO_BUF struct buf end = { 0 };
    TRY(buf_put_string(&end, ""));
    qsort(seen, seen_count, sizeof *seen, by_walk);
    TRY(fd_write_all(UNPACK_FD_OWNED, ARCHIVE_MAGIC, strlen(ARCHIVE_MAGIC)));
    TRY(write_special_files());
    return fd_write_all(UNPACK_FD_OWNED, end.data, end.len);
}

static int unpack(const char *user, struct error *err)
{
    const struct path_rule rules[] = {
        { NULL, ACCESS_READ, UNPACK_FD_ARCHIVES },
        { NULL, ACCESS_READ | ACCESS_WRITE | ACCESS_WHITEOUTS, UNPACK_FD_TREE },
    };
    uint64_t uid;
    if (parse_number(user, UINT32_MAX, &uid) < 0)
        return fail(err, -EINVAL, "this step is run by `cordon`, and not by hand");
    umask(077);
    TRY(confine_self(&(struct confinement){ (uid_t)uid, false, rules, COUNT(rules), &filter_setup },
                     err));
    struct archived_folder folder = { UNPACK_FD_TREE, UNPACK_FD_ARCHIVES,
                                      .finish_on_host = finish_file };
    TRY(archive_restore(&folder, err));
    if (seen_count == 0)
        return fail(err, -ENOENT, "the box saved no system");
    int result = write_owned();
    return result < 0 ? fail(err, result, "cannot keep the owners of its files: %m") : 0;
}

/* Uses _exit, because exit's handlers may need calls that the filter forbids. */
_Noreturn void unpack_main(const char *user)
{
    struct error err;
    if (unpack(user, &err) == 0)
        _exit(0);
    fd_write_all(STDERR_FILENO, err.text, strlen(err.text));
    _exit(1);
}
