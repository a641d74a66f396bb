/* open_beneath for a box, which has no openat2: a syscall filter could not read its flags. */
#include "box/files.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <limits.h>
#include <sys/stat.h>

static bool is_link(int dir, const char *name)
{
    struct stat status;
    return fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(status.st_mode);
}

/* As with openat2, a link gives -ELOOP, unless O_PATH and O_NOFOLLOW ask for the link itself. */
static int open_name(int dir, const char *name, int flags, mode_t mode)
{
    if (text_equal(name, ".."))
        return -EXDEV;
    AUTO_CLOSE int fd = openat(dir, name[0] ? name : ".", flags | O_NOFOLLOW | O_CLOEXEC, mode);
    int result = fd < 0 ? last_errno() : 0;
    bool may_be_link = result == -ENOTDIR || (fd >= 0 && (flags & (O_PATH | O_NOFOLLOW)) == O_PATH);
    if (may_be_link && is_link(dir, name))
        return -ELOOP;
    return result ?: take_fd(&fd);
}

int open_stepwise(int dir, const char *path, int flags, mode_t mode)
{
    char names[PATH_MAX], *name = names;
    AUTO_CLOSE int folder = -1;
    TRY(path[0] == '/' ? -EXDEV : text_copy(names, sizeof names, path));
    for (char *slash; (slash = strchr(name, '/')); name = slash + 1) {
        *slash = '\0';
        AUTO_CLOSE int outer = take_fd(&folder);
        TRY(folder = open_name(outer < 0 ? dir : outer, name, O_PATH | O_DIRECTORY, 0));
    }
    return open_name(folder < 0 ? dir : folder, name, flags | O_NOCTTY, mode);
}
