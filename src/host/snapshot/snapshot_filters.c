/* Git's filters in a box. A filter may hold a key, as git-crypt's does, so the box gets `cordon
 * filter` in its place. That looks up each file in copies of its checked-out and stored forms. */
#include "host/git/git_config.h"
#include "host/snapshot/snapshot.h"
#include "lib/base/copy.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/link/control.h"

/* Asking git costs a process, and an installed git-lfs gives every repository a filter. */
static bool may_have_attributes(const struct snapshot *snapshot,
                                const struct repository *repository)
{
    for (size_t i = 0; i < snapshot->base.count; i++)
        if (text_equal(path_name(snapshot->base.items[i].path), ATTRIBUTES_FILE))
            return true;
    AUTO_FREE char *own = path_join(repository->common_dir, "info/attributes");
    return !own || access(own, F_OK) == 0 || repository->attributes.len > 0 ||
           repository_tracks(repository, ATTRIBUTES_FILE);
}

static int copy_work_form(const struct box *box, int from, const char *whole, int top,
                          const char *path)
{
    AUTO_FREE char *kept = path_join(BOX_FILTERED_WORK, path);
    TRY(kept ? make_owned_parents(top, kept, box->uid) : -ENOMEM);
    AUTO_CLOSE int fd = copy_file(from, whole, top, kept, 0600);
    return fd < 0 ? fd : chown_if_root(fd, "", box->uid);
}

/* Gives the folder that has the file WHOLE, or -1 if it is not to be copied. A later snapshot has
 * no copy of an unchanged file, and the box has its forms unless it has just come under a filter.
 */
static int find_work_form(const struct snapshot *snapshot, const struct work_tree *tree,
                          const char *whole)
{
    const struct later_snapshot *later = snapshot->later;
    const struct change *entry = changes_find(&snapshot->base, whole);
    const struct change *first = later ? changes_find(later->first, whole) : NULL;
    if (!first || !(first->flags & CHANGE_VISITED))
        return entry && S_ISREG(entry->after.mode) && faccessat(snapshot->copy, whole, F_OK, 0) == 0
                   ? snapshot->copy
                   : -1;
    AUTO_FREE char *kept =
        text_format("%.*s" BOX_FILTERED_WORK "/%s", (int)tree->prefix, whole, whole + tree->prefix);
    AUTO_CLOSE int found = kept ? open_beneath(later->box_copy, kept, O_PATH) : -ENOENT;
    return S_ISREG(first->after.mode) && found < 0 ? snapshot->root : -1;
}

/* Appends to COPIED the tracked files that the box has, and that one of DRIVERS filters. */
static int copy_work_forms(const struct snapshot *snapshot, const struct work_tree *tree,
                           const struct strlist *drivers, struct buf *copied, struct error *err)
{
    const struct repository *repository = &tree->repository;
    const struct git git = repository_git(repository);
    AUTO_CLOSE int top = open_beneath(snapshot->copy, tree->folder, O_PATH | O_DIRECTORY);
    AUTO_BUF struct buf paths = { .limit = GIT_OUTPUT_MAX };
    AUTO_BUF struct buf answer = { 0 };
    for (size_t i = 0; i < repository->tracked_count; i++)
        if (i == 0 || !text_equal(repository->tracked[i], repository->tracked[i - 1]))
            buf_add(&paths, repository->tracked[i], strlen(repository->tracked[i]) + 1);
    TRY(git_call(&git, GIT_ARGUMENTS(FILTER_LISTING), &paths, &answer, err));
    for (struct filtered_path found = { 0 }; git_next_filtered(&answer, &found);) {
        AUTO_FREE char *whole = path_join(tree->folder, found.path);
        int from = whole && strlist_has(drivers, found.filter)
                       ? find_work_form(snapshot, tree, whole)
                       : -1;
        if (from < 0)
            continue;
        int result = copy_work_form(snapshot->box, from, whole, top, found.path);
        if (result < 0)
            return fail_at(err, result, whole, "cannot be copied for the box's git");
        buf_add(copied, found.path, strlen(found.path) + 1);
    }
    return copied->failed ? fail_memory(err) : 0;
}

/* The box's git has no filter yet, so it checks the files out as they are stored. */
static void copy_stored_forms(const struct work_tree *tree, const struct buf *paths)
{
    static const char prefix[] = "--prefix=" BOX_FILTERED_STORED "/";
    /* Failure is ignored: a file in conflict has no stored form, and needs none. */
    git_call(&tree->box_git.git, GIT_ARGUMENTS("checkout-index", prefix, "-z", "--stdin"), paths,
             NULL, NULL);
}

int filter_settings_put(const char *driver, struct buf *settings)
{
    static const char *const steps[] = { "clean", "smudge" };
    for (size_t i = 0; i < COUNT(steps); i++) {
        AUTO_FREE char *key = text_format("filter.%s.%s", driver, steps[i]);
        AUTO_FREE char *command = text_format(BOX_INIT_PATH " filter %s%s -- %%f", steps[i],
                                              text_equal(driver, LFS_FILTER) ? " --lfs" : "");
        if (!key || !command)
            return -ENOMEM;
        git_config_put(settings, key, command);
    }
    return settings->failed;
}

static int add_settings(const struct snapshot *snapshot, const struct work_tree *tree,
                        const struct strlist *drivers)
{
    AUTO_BUF struct buf settings = { 0 };
    for (size_t i = 0; i < drivers->count; i++)
        TRY(filter_settings_put(drivers->items[i], &settings));
    AUTO_CLOSE int top = open_beneath(snapshot->copy, tree->folder, O_PATH | O_DIRECTORY);
    AUTO_CLOSE int config = open_beneath(top, ".git/config", O_WRONLY | O_APPEND);
    TRY(config);
    return fd_write_all(config, settings.data, settings.len);
}

int snapshot_replace_filters(struct snapshot *snapshot, const struct work_tree *tree,
                             struct error *err)
{
    AUTO_STRLIST struct strlist drivers = { 0 };
    AUTO_BUF struct buf paths = { .limit = GIT_OUTPUT_MAX };
    if (git_config_subsections(&tree->repository.config, "filter", &drivers) < 0 ||
        (tree->prefix == 0 && strlist_add_all(&snapshot->origin.filters, drivers.items) < 0))
        return fail_memory(err);
    if (drivers.count == 0)
        return 0;
    if (may_have_attributes(snapshot, &tree->repository))
        TRY(copy_work_forms(snapshot, tree, &drivers, &paths, err));
    if (paths.len > 0)
        copy_stored_forms(tree, &paths);
    int result = add_settings(snapshot, tree, &drivers);
    return result < 0 ? fail(err, result, "cannot write the settings of the box's git: %m") : 0;
}
