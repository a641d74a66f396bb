#include "lib/base/work_tree.h"

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <sys/stat.h>

/* A .git that somebody else put in a shared folder, such as /tmp, must not widen the workspace. */
bool is_work_tree(const char *folder)
{
    AUTO_CLOSE int dir = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat git, top;
    if (dir < 0 || fstat(dir, &top) < 0 || fstatat(dir, ".git", &git, 0) < 0 ||
        (git.st_uid != top.st_uid && git.st_uid != geteuid()))
        return false;
    return S_ISREG(git.st_mode) || faccessat(dir, ".git/HEAD", F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

char *work_tree_around(const char *start)
{
    char *folder = strdup(start);
    while (folder && !text_equal(folder, "/") && !is_work_tree(folder)) {
        AUTO_FREE char *child = folder;
        folder = path_parent(child);
    }
    if (!folder || !text_equal(folder, "/"))
        return folder;
    free(folder);
    return strdup(start);
}

int workspace_locate(char **root, struct error *err)
{
    AUTO_FREE char *current = getcwd(NULL, 0);
    if (!current)
        return fail(err, -errno, "cannot find the current folder: %m; change to one that exists");
    *root = work_tree_around(current);
    return *root ? 0 : fail_memory(err);
}
