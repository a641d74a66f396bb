#include "host/apply/steps.h"

#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

int open_workspace(const char *path, int flags, struct error *err)
{
    int root = open_exactly(path, flags | O_DIRECTORY);
    return root < 0 ? fail(err, root, "cannot open the workspace %s: %m", path) : root;
}

int open_parent(int root, const char *path, int flags)
{
    AUTO_FREE char *parent = path_parent(path);
    return parent ? open_beneath(root, parent, flags | O_DIRECTORY) : -ENOMEM;
}

int version_at(int dir, const char *name, struct version *version)
{
    *version = (struct version){ 0 };
    struct stat status;
    if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : last_errno();
    *version = version_of(&status);
    return 0;
}

mode_t current_umask(void)
{
    mode_t mask = umask(077);
    umask(mask);
    return mask;
}

static int read_path(const struct planner *planner, const char *path, bool with_content,
                     struct version *found, struct error *err)
{
    *found = (struct version){ 0 };
    AUTO_CLOSE int parent = open_parent(planner->root, path, O_PATH);
    if (parent == -ENOENT || parent == -ENOTDIR || parent == -ELOOP)
        return parent != -ENOENT;
    int result = parent < 0 ? parent : version_at(parent, path_name(path), found);
    if (result == 0 && with_content && version_has_content(found) && found->size <= FILE_SIZE_MAX)
        result = contents_capture(planner->keep, parent, path_name(path), found);
    if (result == -ESTALE)
        return fail_at(err, result, path, "is being written; try again");
    return result < 0 ? fail_at(err, result, path, "cannot be read and kept") : 0;
}

int planner_read(struct planner *planner, const char *path, struct version *found,
                 struct error *err)
{
    return read_path(planner, path, true, found, err);
}

int planner_add_step(struct planner *planner, const struct change *change,
                     const struct version *found, const struct version *expected,
                     const struct version *wanted, struct error *err)
{
    if (version_equal(found, wanted))
        return 0;
    /* Folders are made and removed with their files, so a folder alone is never an edit. */
    bool holds_no_edit = !version_has_content(expected) && (!found->mode || S_ISDIR(found->mode));
    if (!holds_no_edit && !version_equal(found, expected))
        return 1;
    struct change *step = changes_add(&planner->steps, change->path, found, wanted);
    if (!step)
        return fail_memory(err);
    step->flags = change->flags & CHANGE_IGNORED;
    if (!step->before.pack) {
        step->before.pack = expected->pack;
        step->before.offset = expected->offset;
    }
    return 0;
}

typedef int folder_visitor(struct planner *planner, const char *folder, struct changes *more,
                           struct error *err);

/* Visits each folder above PATH that is not also above PREVIOUS. With sorted paths, that is each
 * folder once. */
static int visit_above(struct planner *planner, const char *path, const char *previous,
                       folder_visitor *visit, struct changes *more, struct error *err)
{
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        if (strncmp(path, previous, (size_t)(slash - path) + 1) == 0)
            continue;
        AUTO_FREE char *folder = strndup(path, (size_t)(slash - path));
        TRY(folder ? visit(planner, folder, more, err) : fail_memory(err));
    }
    return 0;
}

/* A folder that is there already gets a step that does nothing, which keeps it from pruning. */
static int require_folder(struct planner *planner, const char *folder, struct changes *more,
                          struct error *err)
{
    const struct version made = { .mode = S_IFDIR | (ACCESSPERMS & ~current_umask()) };
    struct change *step = changes_find(&planner->steps, folder);
    if (step && !step->after.mode)
        step->after = made;
    struct version found = step ? step->after : made;
    if (!step)
        TRY(read_path(planner, folder, false, &found, err));
    if (found.mode && !S_ISDIR(found.mode))
        return blocker_add(planner->conflicts, folder,
                           S_ISLNK(found.mode) ? "a folder is needed here, and you have a link"
                                               : "a folder is needed here, and you have a file",
                           err);
    return step || changes_add(more, folder, &found, found.mode ? &found : &made)
               ? 0
               : fail_memory(err);
}

static int drop_folder(struct planner *planner, const char *folder, struct changes *more,
                       struct error *err)
{
    struct version found = { 0 };
    if (!changes_find(&planner->steps, folder))
        TRY(read_path(planner, folder, false, &found, err));
    return !S_ISDIR(found.mode) || changes_add(more, folder, &found, NULL) ? 0 : fail_memory(err);
}

/* A file can replace a folder only if the steps remove everything in that folder. */
static int clear_folder(struct planner *planner, const char *folder, struct changes *more,
                        struct error *err)
{
    AUTO_CLOSE int dir = open_beneath(planner->root, folder, O_RDONLY | O_DIRECTORY);
    AUTO_LISTING struct listing listing = { 0 };
    int result = dir < 0 ? dir : listing_read(dir, SIZE_MAX, &listing);
    if (result < 0)
        return fail_at(err, result, folder, "cannot be read");
    close_fd(&dir);
    for (struct listed entry; listing_next(&listing, &entry);) {
        AUTO_FREE char *path = path_join(folder, entry.name);
        if (!path)
            return fail_memory(err);
        const struct change *step = changes_find(&planner->steps, path);
        if (entry.type == DT_DIR && path_is_plain(path)) {
            TRY(drop_folder(planner, path, more, err));
            TRY(clear_folder(planner, path, more, err));
        } else if (!step || step->after.mode) {
            TRY(blocker_add(planner->conflicts, path, "its folder is to become a file", err));
        }
    }
    return 0;
}

int planner_add_folders(struct planner *planner, struct error *err)
{
    AUTO_CHANGES struct changes more = { 0 };
    changes_sort(&planner->steps);
    const char *previous = "";
    for (EACH_CHANGE(step, &planner->steps)) {
        if (!step->after.mode)
            continue;
        TRY(visit_above(planner, step->path, previous, require_folder, &more, err));
        previous = step->path;
        if (S_ISDIR(step->before.mode) && version_has_content(&step->after))
            TRY(clear_folder(planner, step->path, &more, err));
    }
    return changes_overlay(&planner->steps, &more) < 0 ? fail_memory(err) : 0;
}

/* Keeps the current folder, because the user's shell may be in it. */
static int prune_folder(struct planner *planner, const char *folder, struct changes *more,
                        struct error *err)
{
    struct version current, found;
    TRY(read_path(planner, folder, false, &found, err));
    bool is_current =
        version_at(AT_FDCWD, ".", &current) == 0 && version_same_stamp(&current, &found);
    return is_current ? 0 : drop_folder(planner, folder, more, err);
}

int planner_add_pruning(struct planner *planner, struct error *err)
{
    AUTO_CHANGES struct changes more = { 0 };
    const char *previous = "";
    for (EACH_CHANGE(step, &planner->steps)) {
        if (step->after.mode)
            continue;
        TRY(visit_above(planner, step->path, previous, prune_folder, &more, err));
        previous = step->path;
    }
    return changes_overlay(&planner->steps, &more) < 0 ? fail_memory(err) : 0;
}
