/* Builds a branch's final tree from the user's commits and the frozen diff alone, so that no
 * content comes from the box's own repository. */
#include "host/apply/branch.h"
#include "host/git/git_config.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#include <limits.h>

const struct version *branch_initial(const struct branch_job *job, const char *path)
{
    const struct review *review = job->review;
    const struct change *entry = changes_find(&job->base, path);
    if (!entry || !version_has_content(&entry->after))
        entry = changes_find(&review->origin.gitlinks, path);
    if (entry)
        return &entry->after;
    entry = paths_cover(&review->origin.layers, path) ? changes_find(&review->scan.changes, path)
                                                      : NULL;
    return entry && entry->before.mode ? &entry->before : NULL;
}

bool branch_has_checked_out(const struct branch_job *job, const char *path)
{
    const struct review *review = job->review;
    const struct change *entry = changes_find(&review->scan.index, path);
    return !(entry && (entry->flags & INDEX_MAY_BE_ABSENT)) &&
           !changes_find_above(&review->origin.absent, path) &&
           !changes_find_above(&review->origin.withheld, path);
}

static bool is_in_inner_repository(const struct branch_job *job, const char *path)
{
    const struct review *review = job->review;
    char folder[PATH_MAX];
    text_copy(folder, sizeof folder, path);
    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        const struct change *now = changes_find(&review->scan.index, folder);
        const struct change *entry = changes_find(&job->base, folder);
        /* A submodule that has lost its pointer is a plain folder from then on. */
        if ((now && now->after.mode == MODE_GITLINK) ||
            (entry && (entry->flags & CHANGE_REPOSITORY) &&
             !changes_find(&review->origin.gitlinks, folder)))
            return true;
    }
    return false;
}

static int list_excluded(struct branch_job *job)
{
    strlist_add_all(&job->excluded, job->options->exclude.items);
    for (EACH_CHANGE(at, &job->review->scan.changes))
        if (at->partner && apply_excludes(job->options, at))
            strlist_add(&job->excluded, at->path);
    return job->excluded.failed;
}

/* Leaves out the files of inner repositories. A deletion there stays, marked CHANGE_REPOSITORY,
 * since it may be half of a rename. */
static int add_shown(struct branch_job *job, const struct changes *list, bool is_earlier)
{
    AUTO_CHANGES struct changes more = { 0 };
    for (EACH_CHANGE(at, list)) {
        bool is_ignored = is_earlier && (at->flags & CHANGE_IGNORED) &&
                          !changes_find(&job->review->scan.index, at->path);
        bool is_inner = is_in_inner_repository(job, at->path);
        if (is_ignored || (is_inner && at->after.mode) || paths_cover(&job->excluded, at->path))
            continue;
        struct change *shown =
            changes_add(&more, at->path, branch_initial(job, at->path), &at->after);
        if (!shown)
            return -ENOMEM;
        shown->flags = is_inner ? CHANGE_REPOSITORY : 0;
    }
    return changes_overlay(&job->shown, &more);
}

int branch_load_diffs(struct branch_job *job, struct changes *taken, struct error *err)
{
    AUTO_CHANGES struct changes kept = { 0 };
    TRY(base_load_synced(job->review->box->fd, &job->base, err));
    if (list_excluded(job) < 0 || add_shown(job, &job->review->history.applied, true) < 0 ||
        add_shown(job, taken, false) < 0)
        return fail_memory(err);
    for (EACH_CHANGE(at, taken))
        if (!is_in_inner_repository(job, at->path) &&
            !changes_add(&kept, at->path, NULL, &at->after))
            return fail_memory(err);
    if (kept.count < taken->count)
        say("%zu changed files lie in submodules or other repositories, so they stay in the box; "
            "a plain `cordon apply` brings them",
            taken->count - kept.count);
    changes_free(taken);
    if (changes_move(taken, &kept) < 0)
        return fail_memory(err);
    return renames_find(job->review, &job->shown, err);
}

/* Where git is told that the file system has no executable bit, only a change of it counts. */
static uint32_t mode_to_store(const struct branch_job *job, const struct change *file)
{
    const char *counts = git_config_value(&job->user.config, "core.filemode") ?: "true";
    const struct change *start = changes_find(&job->start_files, file->path);
    const struct version *initial = branch_initial(job, file->path);
    uint32_t mode = version_git_mode(&file->after);
    bool is_initial_mode = S_ISREG(mode) && initial && version_git_mode(initial) == mode;
    return text_equal(counts, "false") && is_initial_mode && start && S_ISREG(start->after.mode)
               ? start->after.mode
               : mode;
}

static int write_file(const struct branch_job *job, int top, const struct change *file)
{
    const struct contents *contents = &job->review->contents;
    AUTO_FREE char *folder = path_parent(file->path);
    AUTO_CLOSE int dir = folder ? make_folders_beneath(top, folder, 0700) : -ENOMEM;
    TRY(dir);
    if (S_ISLNK(file->after.mode)) {
        AUTO_BUF struct buf target = { .limit = PATH_MAX };
        TRY(contents_load(contents, &file->after, &target));
        return symlinkat(buf_text(&target), dir, path_name(file->path)) < 0 ? last_errno() : 0;
    }
    AUTO_CLOSE int fd = create_beneath(dir, path_name(file->path), O_WRONLY | O_EXCL,
                                       mode_to_store(job, file) & S_IRWXU);
    return fd < 0 ? fd : contents_send(contents, &file->after, fd);
}

/* Makes the scratch folder NAME a work tree of FILES, plus each .gitattributes from the box's start
 * that FILES do not replace. Resets the index to the user's commit. */
static int write_work_tree(const struct branch_job *job, const char *name,
                           const struct changes *files, struct error *err)
{
    AUTO_CLOSE int top = make_folders_beneath(job->review->scratch.dir, name, 0700);
    if (top < 0)
        return fail(err, top, "cannot write in %s: %m", job->review->scratch.path);
    for (EACH_CHANGE(at, files)) {
        int result = version_has_content(&at->after) ? write_file(job, top, at) : 0;
        if (result < 0)
            return contents_failure(result, at->path, err);
    }
    for (EACH_CHANGE(at, &job->base)) {
        bool is_wanted = S_ISREG(at->after.mode) &&
                         text_equal(path_name(at->path), ATTRIBUTES_FILE) &&
                         !changes_find_above(files, at->path);
        int result = is_wanted ? write_file(job, top, at) : 0;
        if (result < 0)
            return contents_failure(result, at->path, err);
    }
    return git_call(&job->git, GIT_ARGUMENTS("read-tree", job->start.text), NULL, NULL, err);
}

static int store_filtered(struct branch_job *job, const char *folder, const struct change *file,
                          const char *filter, struct buf *entries, struct error *err)
{
    AUTO_FREE char *path = path_join(folder, file->path);
    AUTO_CLOSE int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return fail_at(err, -errno, file->path, "cannot be read back");
    struct version stored = { .mode = mode_to_store(job, file) };
    TRY(branch_run_filter(job, file->path, filter, fd, &stored, err));
    git_put_index_entry(entries, file->path, &stored);
    return 0;
}

/* Goes through files and an index, so that git applies the project's rules for line endings. */
static int store(struct branch_job *job, const char *name, const struct changes *files,
                 struct object_id *tree, struct error *err)
{
    AUTO_FREE char *folder = path_join(job->review->scratch.path, name);
    AUTO_BUF struct buf removed = { .limit = GIT_OUTPUT_MAX, .failed = folder ? 0 : -ENOMEM };
    AUTO_BUF struct buf added = { .limit = GIT_OUTPUT_MAX };
    AUTO_BUF struct buf entries = { .limit = GIT_OUTPUT_MAX };
    for (const struct change *at = files->items; folder && at && at < files->items + files->count;
         at++) {
        const char *filter = branch_end_filter_of(job, at->path);
        if (at->after.mode == MODE_GITLINK)
            git_put_index_entry(&entries, at->path, &at->after);
        else if (filter && S_ISREG(at->after.mode))
            TRY(store_filtered(job, folder, at, filter, &entries, err));
        else
            buf_add(at->after.mode ? &added : &removed, at->path, strlen(at->path) + 1);
    }
    struct git git = job->git;
    git.work_tree = folder;
    TRY(git_call(&git, GIT_ARGUMENTS("update-index", "--force-remove", "-z", "--stdin"), &removed,
                 NULL, err));
    TRY(git_call(&git, GIT_ARGUMENTS(INDEX_UPDATE), &entries, NULL, err));
    TRY(git_call(&git, GIT_ARGUMENTS("update-index", "--add", "--replace", "-z", "--stdin"), &added,
                 NULL, err));
    return git_call_for_id(&job->git, GIT_ARGUMENTS("write-tree", "--missing-ok"), NULL, tree, err);
}

/* Gives 1 if the file is the committed blob byte for byte. `git add` might still change its line
 * endings, but the user has not edited it. */
static int is_as_committed(const struct branch_job *job, const struct change *differing,
                           struct error *err)
{
    const struct version *initial = branch_initial(job, differing->path);
    if (!initial || !S_ISREG(initial->mode) || differing->before.mode != differing->after.mode)
        return 0;
    return branch_blob_equals(job, &differing->before, initial, err);
}

/* Finds which of PATHS the user had changed and not committed. */
static int find_uncommitted(struct branch_job *job, const struct changes *paths, struct error *err)
{
    const struct origin *origin = &job->review->origin;
    AUTO_CHANGES struct changes initial = { 0 }, differing = { 0 };
    for (EACH_CHANGE(at, paths)) {
        const struct version *version = branch_initial(job, at->path);
        bool is_known = version ? version->pack || version->mode == MODE_GITLINK
                                : !changes_find_above(&origin->absent, at->path);
        if (is_known && !changes_add(&initial, at->path, NULL, version))
            return fail_memory(err);
    }
    struct object_id tree;
    TRY(write_work_tree(job, "initial", &initial, err));
    TRY(store(job, "initial", &initial, &tree, err));
    TRY(branch_compare(job, job->start.text, tree.text, &differing, err));
    for (EACH_CHANGE(at, &differing)) {
        int is_clean = is_as_committed(job, at, err);
        TRY(is_clean);
        if (!is_clean && !changes_add(&job->uncommitted, at->path, &at->before, &at->after))
            return fail_memory(err);
    }
    return 0;
}

static int list_paths(const struct branch_job *job, const struct carried *carried,
                      struct changes *paths)
{
    const struct changes *const lists[] = { &job->shown, &job->ends, &carried->own };
    for (size_t i = 0; i < COUNT(lists); i++)
        for (EACH_CHANGE(at, lists[i]))
            if (path_is_plain(at->path) && !(at->flags & CHANGE_REPOSITORY) &&
                !paths_cover(&job->excluded, at->path) && !changes_add(paths, at->path, NULL, NULL))
                return -ENOMEM;
    changes_sort_distinct(paths);
    return 0;
}

/* True if a file that the box's commits change, but its diff does not, is stored from its initial
 * content. The stored form may still change, as after `git add --renormalize`. */
static bool stores_initial(const struct branch_job *job, const struct change *end)
{
    const struct version *initial = branch_initial(job, end->path);
    if (changes_find(&job->shown, end->path) || paths_cover(&job->excluded, end->path))
        return false;
    if (changes_find(&job->uncommitted, end->path))
        return job->options->include_mine;
    return initial && initial->pack && end->after.mode;
}

static int list_wanted(const struct branch_job *job, struct changes *wanted)
{
    for (EACH_CHANGE(at, &job->shown))
        if (!changes_find(&job->upstream, at->path) &&
            !changes_add(wanted, at->path, NULL, &at->after))
            return -ENOMEM;
    for (EACH_CHANGE(at, &job->ends))
        if (!changes_find(&job->upstream, at->path) && stores_initial(job, at) &&
            !changes_add(wanted, at->path, NULL, branch_initial(job, at->path)))
            return -ENOMEM;
    changes_sort(wanted);
    return 0;
}

static int store_upstream(const struct branch_job *job, struct error *err)
{
    AUTO_BUF struct buf entries = { .limit = GIT_OUTPUT_MAX };
    for (EACH_CHANGE(at, &job->upstream))
        git_put_index_entry(&entries, at->path, &at->after);
    return git_call(&job->git, GIT_ARGUMENTS(INDEX_UPDATE), &entries, NULL, err);
}

int branch_build_tree(struct branch_job *job, const struct carried *carried, struct object_id *tree,
                      struct error *err)
{
    AUTO_CHANGES struct changes paths = { 0 }, wanted = { 0 };
    if (list_paths(job, carried, &paths) < 0)
        return fail_memory(err);
    TRY(write_work_tree(job, "start", &wanted, err));
    TRY(branch_find_filters(job, "start", &paths, &job->filters, err));
    TRY(branch_find_upstream(job, err));
    TRY(find_uncommitted(job, &paths, err));
    if (list_wanted(job, &wanted) < 0)
        return fail_memory(err);
    TRY(write_work_tree(job, "end", &wanted, err));
    TRY(branch_find_filters(job, "end", &paths, &job->end_filters, err));
    TRY(store_upstream(job, err));
    return store(job, "end", &wanted, tree, err);
}
