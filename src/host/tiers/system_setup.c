/* Lays what a set-up built over the system that it was built on. */
#include "host/tiers/system.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <limits.h>
#include <sys/stat.h>

int system_open_setup(const struct state *state, const struct box *box, const char *name,
                      struct error *err)
{
    AUTO_FREE char *path = text_format(IMAGES_FOLDER "/%s/%s", box->setup, name);
    int fd = path ? open_beneath(state->fd, path, O_RDONLY) : -ENOMEM;
    if (fd < 0)
        return fail(err, fd, "cannot open the box's set-up, %s/%s: %m", state->path, path ?: "");
    return fd;
}

static bool is_of_type(int fd, mode_t type)
{
    struct stat status;
    return fstat(fd, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

/* The base's folders were mount points to the set-up, so it can only have changed what they hold.
 */
static int lay_top(int tree, const char *name, int empty, struct root_plan *tops, struct error *err)
{
    char path[NAME_MAX + 2], link[PATH_MAX] = { 0 };
    snprintf(path, sizeof path, "/%s", name);
    AUTO_CLOSE int own = open_beneath(tree, name, O_PATH | O_NOFOLLOW);
    if (own < 0)
        return fail(err, own, "cannot open %s of the box's set-up: %m", path);
    bool is_folder = is_of_type(own, S_IFDIR);
    for (struct root_entry *top = tops->entries; top < tops->entries + tops->count; top++) {
        if (!text_equal(top->target, path) || top->kind == ENTRY_MASK)
            continue;
        if (is_folder && is_of_type(top->source, S_IFDIR))
            top->layer = take_fd(&own);
        return 0;
    }
    if (is_folder)
        return root_plan_add(tops, &(struct root_entry){ ENTRY_IMAGE, path, empty, own }, err);
    if (readlinkat(own, "", link, sizeof link - 1) > 0)
        return root_plan_make(tops, ENTRY_LINK, path, link, err);
    return is_of_type(own, S_IFREG) ? root_plan_mount(tops, ENTRY_IMAGE, path, own, err) : 0;
}

bool system_top_is_replaced(const char *name)
{
    static const char *const replaced[] = { "dev", "proc", "run", "sys", "tmp" };
    for (size_t i = 0; i < COUNT(replaced); i++)
        if (text_equal(name, replaced[i]))
            return true;
    return false;
}

int system_lay_setup(const struct state *state, const struct box *box, struct root_plan *tops,
                     struct error *err)
{
    AUTO_CLOSE int tree = system_open_setup(state, box, IMAGE_ROOT, err);
    TRY(tree);
    AUTO_CLOSE int empty = system_open_setup(state, box, SETUP_EMPTY, err);
    TRY(empty);
    AUTO_STRLIST struct strlist names = { 0 };
    int result = folder_list(tree, &names);
    if (result < 0)
        return fail(err, result, "cannot list the box's set-up: %m");
    for (size_t i = 0; i < names.count; i++)
        if (!system_top_is_replaced(names.items[i]))
            TRY(lay_top(tree, names.items[i], empty, tops, err));
    for (struct root_entry *top = tops->entries; top < tops->entries + tops->count; top++)
        if (top->layer < 0 && is_of_type(top->source, S_IFDIR) &&
            (top->layer = fcntl(empty, F_DUPFD_CLOEXEC, 0)) < 0)
            return fail(err, -errno, "cannot hold %s open: %m", top->target);
    return 0;
}
