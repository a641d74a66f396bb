/* The tree in which a branch ends. It is made of the user's commits and the frozen diff, so no
 * content of the box's own repository has a part in it. */
#include "host/apply/branch.h"
#include "host/git/git_config.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#include <limits.h>

const struct version *branching_given(const struct branching *branching, const char *path)
{
    const struct review *review = branching->review;
    const struct change *entry = changes_find(&branching->base, path);
    if (!entry || !version_has_content(&entry->after))
        entry = changes_find(&review->origin.gitlinks, path);
    if (entry)
        return &entry->after;
    entry = paths_cover(&review->origin.layers, path) ? changes_find(&review->scan.changes, path)
                                                      : NULL;
    return entry && entry->before.mode ? &entry->before : NULL;
}

bool branching_has_checked_out(const struct branching *branching, const char *path)
{
    const struct review *review = branching->review;
    const struct change *entry = changes_find(&review->scan.index, path);
    return !(entry && (entry->flags & INDEX_MAY_BE_ABSENT)) &&
           !changes_find_above(&review->origin.absent, path) &&
           !changes_find_above(&review->origin.withheld, path);
}

static bool is_in_inner_repository(const struct branching *branching, const char *path)
{
    const struct review *review = branching->review;
    char folder[PATH_MAX];
    text_copy(folder, sizeof folder, path);
    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        const struct change *now = changes_find(&review->scan.index, folder);
        const struct change *entry = changes_find(&branching->base, folder);
        /* A submodule that has lost its pointer is a plain folder from then on. */
        if ((now && now->after.mode == MODE_GITLINK) ||
            (entry && (entry->flags & CHANGE_REPOSITORY) &&
             !changes_find(&review->origin.gitlinks, folder)))
            return true;
    }
    return false;
}

static int gather_excluded(struct branching *branching)
{
    strlist_add_all(&branching->excluded, branching->options->exclude.items);
    for (EACH_CHANGE(at, &branching->review->scan.changes))
        if (at->partner && apply_excludes(branching->options, at))
            strlist_add(&branching->excluded, at->path);
    return branching->excluded.failed;
}

/* A file that has gone from an inner repository is only marked, since it may have been renamed. */
static int add_shown(struct branching *branching, const struct changes *list, bool is_earlier)
{
    AUTO_CHANGES struct changes more = { 0 };
    for (EACH_CHANGE(at, list)) {
        bool is_ignored = is_earlier && (at->flags & CHANGE_IGNORED) &&
                          !changes_find(&branching->review->scan.index, at->path);
        bool is_inner = is_in_inner_repository(branching, at->path);
        if (is_ignored || (is_inner && at->after.mode) ||
            paths_cover(&branching->excluded, at->path))
            continue;
        struct change *shown =
            changes_add(&more, at->path, branching_given(branching, at->path), &at->after);
        if (!shown)
            return -ENOMEM;
        shown->flags = is_inner ? CHANGE_REPOSITORY : 0;
    }
    return changes_overlay(&branching->shown, &more);
}

int branching_gather(struct branching *branching, struct changes *taken, struct error *err)
{
    AUTO_CHANGES struct changes kept = { 0 };
    TRY(base_load(branching->review->box->fd, &branching->base, err));
    if (gather_excluded(branching) < 0 ||
        add_shown(branching, &branching->review->history.applied, true) < 0 ||
        add_shown(branching, taken, false) < 0)
        return fail_memory(err);
    for (EACH_CHANGE(at, taken))
        if (!is_in_inner_repository(branching, at->path) &&
            !changes_add(&kept, at->path, NULL, &at->after))
            return fail_memory(err);
    if (kept.count < taken->count)
        say("%zu changed files lie in submodules or other repositories, so they stay in the box; "
            "a plain `cordon apply` brings them",
            taken->count - kept.count);
    changes_free(taken);
    if (changes_move(taken, &kept) < 0)
        return fail_memory(err);
    return renames_find(branching->review, &branching->shown, err);
}

/* Where git is told that the file system has no executable bit, only a change of it counts. */
static uint32_t mode_to_store(const struct branching *branching, const struct change *file)
{
    const char *counts = git_config_value(&branching->user.config, "core.filemode") ?: "true";
    const struct change *start = changes_find(&branching->start_files, file->path);
    const struct version *given = branching_given(branching, file->path);
    uint32_t mode = version_git_mode(&file->after);
    bool is_as_given = S_ISREG(mode) && given && version_git_mode(given) == mode;
    return text_equal(counts, "false") && is_as_given && start && S_ISREG(start->after.mode)
               ? start->after.mode
               : mode;
}

static int write_out(const struct branching *branching, int top, const struct change *file)
{
    const struct contents *contents = &branching->review->contents;
    AUTO_FREE char *folder = path_parent(file->path);
    AUTO_CLOSE int dir = folder ? make_folders_beneath(top, folder, 0700) : -ENOMEM;
    TRY(dir);
    if (S_ISLNK(file->after.mode)) {
        AUTO_BUF struct buf target = { .limit = PATH_MAX };
        TRY(contents_load(contents, &file->after, &target));
        return symlinkat(buf_text(&target), dir, path_name(file->path)) < 0 ? last_errno() : 0;
    }
    AUTO_CLOSE int fd = create_beneath(dir, path_name(file->path), O_WRONLY | O_EXCL,
                                       mode_to_store(branching, file) & S_IRWXU);
    return fd < 0 ? fd : contents_send(contents, &file->after, fd);
}

/* Makes the scratch folder NAME a work tree of FILES, with the attributes from the box's start
 * wherever they have none. The index becomes that of the user's commit. */
static int lay_out(const struct branching *branching, const char *name, const struct changes *files,
                   struct error *err)
{
    AUTO_CLOSE int top = make_folders_beneath(branching->review->scratch.dir, name, 0700);
    if (top < 0)
        return fail(err, top, "cannot write in %s: %m", branching->review->scratch.path);
    for (EACH_CHANGE(at, files)) {
        int result = version_has_content(&at->after) ? write_out(branching, top, at) : 0;
        if (result < 0)
            return contents_failure(result, at->path, err);
    }
    for (EACH_CHANGE(at, &branching->base)) {
        bool is_wanted = S_ISREG(at->after.mode) &&
                         text_equal(path_name(at->path), ATTRIBUTES_FILE) &&
                         !changes_find_above(files, at->path);
        int result = is_wanted ? write_out(branching, top, at) : 0;
        if (result < 0)
            return contents_failure(result, at->path, err);
    }
    return git_call(&branching->git, GIT_ARGUMENTS("read-tree", branching->start.text), NULL, NULL,
                    err);
}

static int store_filtered(struct branching *branching, const char *folder,
                          const struct change *file, const char *filter, struct buf *entries,
                          struct error *err)
{
    AUTO_FREE char *path = path_join(folder, file->path);
    AUTO_CLOSE int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return fail_at(err, -errno, file->path, "cannot be read back");
    struct version stored = { .mode = mode_to_store(branching, file) };
    TRY(branching_run_filter(branching, file->path, filter, fd, &stored, err));
    git_put_index_entry(entries, file->path, &stored);
    return 0;
}

/* By way of files and an index, so that git applies the project's rules for line endings. */
static int store(struct branching *branching, const char *name, const struct changes *files,
                 struct object_id *tree, struct error *err)
{
    AUTO_FREE char *folder = path_join(branching->review->scratch.path, name);
    AUTO_BUF struct buf removed = { .limit = GIT_OUTPUT_MAX, .failed = folder ? 0 : -ENOMEM };
    AUTO_BUF struct buf added = { .limit = GIT_OUTPUT_MAX };
    AUTO_BUF struct buf entries = { .limit = GIT_OUTPUT_MAX };
    for (const struct change *at = files->items; folder && at < files->items + files->count; at++) {
        const char *filter = branching_end_filter_of(branching, at->path);
        if (at->after.mode == MODE_GITLINK)
            git_put_index_entry(&entries, at->path, &at->after);
        else if (filter && S_ISREG(at->after.mode))
            TRY(store_filtered(branching, folder, at, filter, &entries, err));
        else
            buf_add(at->after.mode ? &added : &removed, at->path, strlen(at->path) + 1);
    }
    struct git git = branching->git;
    git.work_tree = folder;
    TRY(git_call(&git, GIT_ARGUMENTS("update-index", "--force-remove", "-z", "--stdin"), &removed,
                 NULL, err));
    TRY(git_call(&git, GIT_ARGUMENTS("update-index", "-z", "--index-info"), &entries, NULL, err));
    TRY(git_call(&git, GIT_ARGUMENTS("update-index", "--add", "--replace", "-z", "--stdin"), &added,
                 NULL, err));
    return branching_id(branching, GIT_ARGUMENTS("write-tree", "--missing-ok"), NULL, tree, err);
}

/* Gives 1 if the file is the committed blob byte for byte. `git add` might still change its line
 * endings, but the user has not edited it. */
static int is_as_committed(const struct branching *branching, const struct change *differing,
                           struct error *err)
{
    const struct version *given = branching_given(branching, differing->path);
    if (!given || !S_ISREG(given->mode) || differing->before.mode != differing->after.mode)
        return 0;
    return branching_blob_holds(branching, &differing->before, given, err);
}

/* Which of PATHS the user had changed and not committed. */
static int find_mine(struct branching *branching, const struct changes *paths, struct error *err)
{
    const struct origin *origin = &branching->review->origin;
    AUTO_CHANGES struct changes given = { 0 }, differing = { 0 };
    for (EACH_CHANGE(at, paths)) {
        const struct version *version = branching_given(branching, at->path);
        bool is_known = version ? version->pack || version->mode == MODE_GITLINK
                                : !changes_find_above(&origin->absent, at->path);
        if (is_known && !changes_add(&given, at->path, NULL, version))
            return fail_memory(err);
    }
    struct object_id tree;
    TRY(lay_out(branching, "given", &given, err));
    TRY(store(branching, "given", &given, &tree, err));
    TRY(branching_compare(branching, GIT_ARGUMENTS(COMPARE_TREES, branching->start.text, tree.text),
                          NULL, &differing, err));
    for (EACH_CHANGE(at, &differing)) {
        int is_clean = is_as_committed(branching, at, err);
        TRY(is_clean);
        if (!is_clean && !changes_add(&branching->mine, at->path, &at->before, &at->after))
            return fail_memory(err);
    }
    return 0;
}

static int list_paths(const struct branching *branching, const struct carried *carried,
                      struct changes *paths)
{
    const struct changes *const lists[] = { &branching->shown, &branching->ends, &carried->own };
    for (size_t i = 0; i < COUNT(lists); i++)
        for (EACH_CHANGE(at, lists[i]))
            if (path_is_plain(at->path) && !(at->flags & CHANGE_REPOSITORY) &&
                !paths_cover(&branching->excluded, at->path) &&
                !changes_add(paths, at->path, NULL, NULL))
                return -ENOMEM;
    changes_sort_distinct(paths);
    return 0;
}

/* Whether a file that the box's commits change, and its diff does not, is stored as it was given.
 * Its form may then change with the attributes, as after `git add --renormalize`. */
static bool stores_given(const struct branching *branching, const struct change *end)
{
    const struct version *given = branching_given(branching, end->path);
    if (changes_find(&branching->shown, end->path) || paths_cover(&branching->excluded, end->path))
        return false;
    if (changes_find(&branching->mine, end->path))
        return branching->options->include_mine;
    return given && given->pack && end->after.mode;
}

static int list_wanted(const struct branching *branching, struct changes *wanted)
{
    const struct changes *shown = &branching->shown, *ends = &branching->ends;
    for (EACH_CHANGE(at, shown))
        if (!changes_find(&branching->upstream, at->path) &&
            !changes_add(wanted, at->path, NULL, &at->after))
            return -ENOMEM;
    for (EACH_CHANGE(at, ends))
        if (!changes_find(&branching->upstream, at->path) && stores_given(branching, at) &&
            !changes_add(wanted, at->path, NULL, branching_given(branching, at->path)))
            return -ENOMEM;
    changes_sort(wanted);
    return 0;
}

static int store_upstream(const struct branching *branching, struct error *err)
{
    const struct changes *upstream = &branching->upstream;
    AUTO_BUF struct buf entries = { .limit = GIT_OUTPUT_MAX };
    for (size_t i = 0; i < upstream->count; i++)
        git_put_index_entry(&entries, upstream->items[i].path, &upstream->items[i].after);
    return git_call(&branching->git, GIT_ARGUMENTS("update-index", "-z", "--index-info"), &entries,
                    NULL, err);
}

int branching_build_tree(struct branching *branching, const struct carried *carried,
                         struct object_id *tree, struct error *err)
{
    AUTO_CHANGES struct changes paths = { 0 }, wanted = { 0 };
    if (list_paths(branching, carried, &paths) < 0)
        return fail_memory(err);
    TRY(lay_out(branching, "start", &wanted, err));
    TRY(branching_find_filters(branching, "start", &paths, &branching->filters, err));
    TRY(branching_find_upstream(branching, err));
    TRY(find_mine(branching, &paths, err));
    if (list_wanted(branching, &wanted) < 0)
        return fail_memory(err);
    TRY(lay_out(branching, "end", &wanted, err));
    TRY(branching_find_filters(branching, "end", &paths, &branching->end_filters, err));
    TRY(store_upstream(branching, err));
    return store(branching, "end", &wanted, tree, err);
}
