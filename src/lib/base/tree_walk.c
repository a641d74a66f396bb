/* The walk holds one folder open, and climbs back by "..", checking that it arrives where it came
 * from. It builds no paths, so each step costs the same at any depth. */
#include "lib/base/tree_walk.h"

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/folder.h"

#include <sys/stat.h>

struct level {
    struct strlist names; /* what the folder held */
    size_t next;
    dev_t device;
    ino_t inode;
};

struct walk {
    const struct tree_visitor *visitor;
    int top;
    int folder;
    struct level *levels;
    size_t depth;
};

static void drop_levels(struct walk *walk, size_t depth)
{
    while (walk->depth > depth)
        strlist_free(&walk->levels[--walk->depth].names);
}

static void walk_free(struct walk *walk)
{
    close_fd(&walk->folder);
    drop_levels(walk, 0);
    free(walk->levels);
}

static const char *current_name(const struct level *level)
{
    return level->names.items[level->next - 1];
}

static int open_folder(int dir, const char *name, struct stat *status)
{
    AUTO_CLOSE int fd = openat(dir, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 || fstat(fd, status) < 0 ? last_errno() : take_fd(&fd);
}

static int descend(struct walk *walk, int dir, const char *name)
{
    struct stat status = { 0 };
    int fd = open_folder(dir, name, &status);
    TRY(fd);
    close_fd(&walk->folder);
    walk->folder = fd;
    struct level *level = ARRAY_APPEND(walk->levels, walk->depth);
    if (!level)
        return -ENOMEM;
    *level = (struct level){ .device = status.st_dev, .inode = status.st_ino };
    return 0;
}

/* Moves to NAME in DIR only if that is still the folder of LEVEL. */
static bool return_to(struct walk *walk, int dir, const char *name, const struct level *level)
{
    struct stat status = { 0 };
    AUTO_CLOSE int fd = open_folder(dir, name, &status);
    if (fd < 0 || status.st_dev != level->device || status.st_ino != level->inode)
        return false;
    close_fd(&walk->folder);
    walk->folder = take_fd(&fd);
    return true;
}

/* After a folder was moved, ".." leads elsewhere. This follows the names down from the top again,
 * as far as they lead to the same folders. */
static int retrace(struct walk *walk)
{
    if (!return_to(walk, walk->top, ".", &walk->levels[0]))
        return -ESTALE;
    size_t depth = 1;
    while (
        depth < walk->depth &&
        return_to(walk, walk->folder, current_name(&walk->levels[depth - 1]), &walk->levels[depth]))
        depth++;
    drop_levels(walk, depth);
    return 0;
}

static int ascend(struct walk *walk)
{
    const struct tree_visitor *visitor = walk->visitor;
    drop_levels(walk, walk->depth - 1);
    const struct level *parent = &walk->levels[walk->depth - 1];
    if (!return_to(walk, walk->folder, "..", parent))
        return retrace(walk);
    return visitor->leave ? visitor->leave(visitor->context, walk->folder, current_name(parent))
                          : 0;
}

static int visit(struct walk *walk, const char *name)
{
    int result = walk->visitor->visit(walk->visitor->context, walk->folder, name);
    if (result != TREE_ENTER)
        return result;
    TRY(descend(walk, walk->folder, name));
    return folder_list(walk->folder, &walk->levels[walk->depth - 1].names);
}

int tree_walk(int dir, const char *name, const struct tree_visitor *visitor)
{
    AUTO(walk_free) struct walk walk = { visitor, dir, .folder = -1 };
    TRY(descend(&walk, dir, "."));
    TRY(strlist_add(&walk.levels[0].names, name));
    for (;;) {
        struct level *level = &walk.levels[walk.depth - 1];
        bool is_done = level->next == level->names.count;
        if (is_done && walk.depth == 1)
            return 0;
        int result = is_done ? ascend(&walk) : visit(&walk, level->names.items[level->next++]);
        if (result != -ENOENT && result != -ENOTDIR)
            TRY(result);
    }
}
