/* Removal of a tree that a box made. Depth costs neither stack nor descriptors: the walk holds one
 * folder open, and climbs back by "..", checking that it arrives where it came from. */
#include "base/error.h"
#include "base/fd.h"
#include "base/file.h"

#include <sys/stat.h>

struct level {
    struct strlist names; /* what the folder held */
    size_t next;
    struct stat identity;
};

struct walk {
    int folder;
    struct level *levels;
    size_t depth;
};

static void walk_free(struct walk *walk)
{
    close_fd(&walk->folder);
    while (walk->depth > 0)
        strlist_free(&walk->levels[--walk->depth].names);
    free(walk->levels);
}

static int move_to(struct walk *walk, const char *name, struct stat *identity)
{
    int fd = openat(walk->folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return last_errno();
    close_fd(&walk->folder);
    walk->folder = fd;
    return fstat(fd, identity) < 0 ? last_errno() : 0;
}

static int descend(struct walk *walk, const char *name)
{
    struct level *level = ARRAY_APPEND(walk->levels, walk->depth);
    if (!level)
        return -ENOMEM;
    TRY(move_to(walk, name, &level->identity));
    if ((level->identity.st_mode & S_IRWXU) != S_IRWXU)
        chmod(fd_path(walk->folder).text, S_IRWXU);
    return folder_list(walk->folder, &level->names);
}

static int ascend(struct walk *walk)
{
    strlist_free(&walk->levels[--walk->depth].names);
    struct level *parent = &walk->levels[walk->depth - 1];
    struct stat arrived;
    TRY(move_to(walk, "..", &arrived));
    if (arrived.st_dev != parent->identity.st_dev || arrived.st_ino != parent->identity.st_ino)
        return -ESTALE;
    const char *emptied = parent->names.items[parent->next - 1];
    return unlinkat(walk->folder, emptied, AT_REMOVEDIR) < 0 ? last_errno() : 0;
}

int tree_remove(int dir, const char *name)
{
    AUTO(walk_free) struct walk walk = { .folder = fcntl(dir, F_DUPFD_CLOEXEC, 0) };
    struct level *top = ARRAY_APPEND(walk.levels, walk.depth);
    if (!top || walk.folder < 0 || fstat(walk.folder, &top->identity) < 0)
        return last_errno();
    TRY(strlist_add(&top->names, name));
    for (;;) {
        struct level *level = &walk.levels[walk.depth - 1];
        if (level->next == level->names.count) {
            if (walk.depth == 1)
                return 0;
            TRY(ascend(&walk));
            continue;
        }
        const char *entry = level->names.items[level->next++];
        if (unlinkat(walk.folder, entry, 0) == 0 || errno == ENOENT)
            continue;
        TRY(errno == EISDIR ? descend(&walk, entry) : last_errno());
    }
}
