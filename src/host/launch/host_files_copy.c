/* Copies files of the host. Whoever runs Cordon, even root, only what every user of the machine can
 * read is copied. */
#include "host/launch/host_files_internal.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <glob.h>
#include <limits.h>
#include <sys/stat.h>

#define FILE_MAX (256 * MIB)

int host_paths_find(const char *const *patterns, struct strlist *paths)
{
    for (; *patterns; patterns++) {
        AUTO(globfree) glob_t found = { 0 };
        int result = glob(*patterns, 0, NULL, &found);
        TRY(result == GLOB_NOSPACE ? -ENOMEM : strlist_add_all(paths, found.gl_pathv));
    }
    return 0;
}

static bool is_in_public_folder(const char *path)
{
    char folder[PATH_MAX];
    if (path[0] != '/' || text_copy(folder, sizeof folder, path) < 0)
        return false;
    struct stat status;
    for (char *slash; (slash = strrchr(folder, '/')) > folder;) {
        *slash = '\0';
        if (stat(folder, &status) < 0 || !(status.st_mode & S_IXOTH))
            return false;
    }
    return true;
}

int host_file_read(const char *path, struct buf *content)
{
    if (!is_in_public_folder(path))
        return 0;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_is_shortage(-errno) ? last_errno() : 0;
    if (!S_ISREG(status.st_mode) || !(status.st_mode & S_IROTH) || status.st_size > (off_t)FILE_MAX)
        return 0;
    content->limit = 2 * FILE_MAX;
    TRY(fd_read_all(fd, content));
    return status.st_mode & S_IXOTH ? 0755 : 0644;
}

/* A path beneath a link or a file of the copy is skipped. */
static int unless_taken(int result)
{
    return result >= 0 || result == -EEXIST || result == -ELOOP || result == -ENOTDIR ? 0 : result;
}

static int open_parent(int top, const char *path)
{
    AUTO_FREE char *parent = path_parent(path + 1);
    return parent ? make_folders_beneath(top, parent, 0755) : -ENOMEM;
}

int host_copy_folder(int top, const char *path)
{
    AUTO_CLOSE int folder = make_folders_beneath(top, path + 1, 0755);
    return unless_taken(folder);
}

int host_copy_write(int top, const char *path, const struct buf *content, mode_t mode)
{
    TRY(content->failed);
    AUTO_CLOSE int parent = open_parent(top, path);
    AUTO_CLOSE int fd =
        parent < 0 ? parent : create_beneath(parent, path_name(path), O_WRONLY | O_EXCL, mode);
    return fd < 0 ? unless_taken(fd) : fd_write_all(fd, buf_text(content), content->len);
}

int host_copy_link(int top, const char *path, const char *target)
{
    AUTO_CLOSE int parent = open_parent(top, path);
    if (parent < 0)
        return unless_taken(parent);
    return symlinkat(target, parent, path_name(path)) < 0 ? unless_taken(last_errno()) : 0;
}

int host_copy_outline(int top, const char *path)
{
    char target[PATH_MAX] = { 0 };
    struct stat status;
    if (readlink(path, target, sizeof target - 1) > 0)
        return is_in_public_folder(path) ? host_copy_link(top, path, target) : 0;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) ? host_copy_folder(top, path) : 0;
}

static int copy_file(int top, const char *path)
{
    AUTO_BUF struct buf content = { 0 };
    int mode = host_file_read(path, &content);
    if (mode <= 0)
        return mode;
    int is_private = filter_edited_file(path, &content);
    TRY(is_private);
    return is_private ? 0 : host_copy_write(top, path, &content, (mode_t)mode);
}

static int copy_tree(int top, const char *path, bool follows_link)
{
    struct stat status;
    if (fstatat(AT_FDCWD, path, &status, follows_link ? 0 : AT_SYMLINK_NOFOLLOW) < 0)
        return 0;
    if (S_ISLNK(status.st_mode))
        return host_copy_outline(top, path);
    if (!S_ISDIR(status.st_mode))
        return copy_file(top, path);
    if (!(status.st_mode & S_IROTH) || !is_in_public_folder(path))
        return 0;
    AUTO_CLOSE int folder = open(path, O_PATH | O_CLOEXEC);
    AUTO_STRLIST struct strlist names = { 0 };
    TRY(folder < 0 ? last_errno() : folder_list(folder, &names));
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = path_join(path, names.items[i]);
        TRY(child ? copy_tree(top, child, false) : -ENOMEM);
    }
    return host_copy_folder(top, path);
}

int host_copy_all(int top, const char *const *patterns)
{
    AUTO_STRLIST struct strlist paths = { 0 };
    TRY(host_paths_find(patterns, &paths));
    for (size_t i = 0; i < paths.count; i++)
        TRY(copy_tree(top, paths.items[i], true));
    return 0;
}
