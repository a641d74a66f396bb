/* Removal of a tree that a box made. */
#include "lib/base/error.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/tree_walk.h"

#include <sys/stat.h>

/* If NAME is a folder, makes it writable for its owner and has the walk enter it. */
static int remove_file(void *unused, int folder, const char *name)
{
    if (unlinkat(folder, name, 0) == 0)
        return 0;
    if (errno != EISDIR)
        return last_errno();
    AUTO_CLOSE int fd = openat(folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU)
        chmod(fd_path(fd).text, S_IRWXU);
    return TREE_ENTER;
}

static int remove_folder(void *unused, int folder, const char *name)
{
    return unlinkat(folder, name, AT_REMOVEDIR) < 0 ? last_errno() : 0;
}

int tree_remove(int dir, const char *name)
{
    return tree_walk(dir, name, &(struct tree_visitor){ remove_file, remove_folder });
}
