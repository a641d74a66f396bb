/* Runs the user's clean filters. They run unconfined in the user's work tree, as `git add` runs
 * them. The box's content is only their input: none of its files lies where they run. */
#include "host/apply/branch.h"
#include "host/git/git_config.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define FILTER_SECONDS 600
#define FILTER_RULE "filter-rule"

void filters_free(struct filters *filters)
{
    buf_free(&filters->listing);
    free(take_ptr(&filters->paths));
}

static bool has_setting(const struct branch_job *job, const char *filter, const char *name)
{
    AUTO_FREE char *key = text_format("filter.%s.%s", filter, name);
    return !key || git_config_value(&job->user.config, key);
}

/* Git stores a file unchanged if its filter is not set up. But a filter removed since the box
 * started, as by `git-crypt lock`, must fail, because the box has that file in plain text. */
static bool is_active(const struct branch_job *job, const char *filter)
{
    const struct origin *origin = &job->review->origin;
    if (has_setting(job, filter, "clean") || has_setting(job, filter, "process"))
        return true;
    return !has_setting(job, filter, "smudge") &&
           (!origin->knows_index || strlist_has(&origin->filters, filter));
}

int branch_find_filters(const struct branch_job *job, const char *folder,
                        const struct changes *paths, struct filters *filters, struct error *err)
{
    AUTO_FREE char *work_tree = path_join(job->review->scratch.path, folder);
    AUTO_BUF struct buf names = { .limit = GIT_OUTPUT_MAX, .failed = work_tree ? 0 : -ENOMEM };
    for (size_t i = 0; i < paths->count; i++)
        buf_add(&names, paths->items[i].path, strlen(paths->items[i].path) + 1);
    struct git git = job->git;
    git.work_tree = work_tree;
    TRY(git_call(&git, GIT_ARGUMENTS(FILTER_LISTING), &names, &filters->listing, err));
    for (struct filtered_path found = { 0 }; git_next_filtered(&filters->listing, &found);) {
        if (!is_active(job, found.filter))
            continue;
        struct filtered_path *slot = ARRAY_APPEND(filters->paths, filters->count);
        if (!slot)
            return fail_memory(err);
        *slot = found;
    }
    return 0;
}

static int by_path(const void *path, const void *item)
{
    return strcmp(path, ((const struct filtered_path *)item)->path);
}

static const char *filter_in(const struct filters *filters, const char *path)
{
    const struct filtered_path *found =
        filters->count ? bsearch(path, filters->paths, filters->count, sizeof *found, by_path)
                       : NULL;
    return found ? found->filter : NULL;
}

const char *branch_filter_of(const struct branch_job *job, const char *path)
{
    return filter_in(&job->filters, path);
}

/* The box may not choose which program runs here. LFS is the exception, for `git lfs track`. */
const char *branch_end_filter_of(const struct branch_job *job, const char *path)
{
    const char *added = filter_in(&job->end_filters, path);
    return branch_filter_of(job, path) ?: added && text_equal(added, LFS_FILTER) ? added : NULL;
}

/* Git reads the user's current attributes. A default rule gives FILTER to a path that has no filter
 * there, and check-attr is used to refuse a path that has a different filter. */
static int run_clean_filter(const struct branch_job *job, const char *path, const char *filter,
                            int content, struct buf *id, struct error *err)
{
    const struct scratch *scratch = &job->review->scratch;
    TRY(repository_refuse_root(&job->user, "filter", err));
    AUTO_STRMAP struct strmap settings = { 0 };
    AUTO_FREE char *rule = text_format("* filter=%s\n", filter);
    AUTO_FREE char *rule_path = path_join(scratch->path, FILTER_RULE);
    AUTO_FREE char *required = text_format("filter.%s.required", filter);
    if (!rule || !rule_path || !required || strmap_set(&settings, required, "true") < 0 ||
        strmap_set(&settings, "core.attributesFile", rule_path) < 0 ||
        file_replace(scratch->dir, FILTER_RULE, rule, strlen(rule), SURVIVES_KILL) < 0)
        return fail(err, -errno, "cannot write in %s: %m", scratch->path);
    struct git git = repository_git(&job->user);
    git.trust = GIT_AS_USER_FILTERING;
    git.settings = &settings;
    git.objects = job->filtered_objects;
    git.alternates[0] = job->user_objects;
    git.seconds = FILTER_SECONDS;
    AUTO_BUF struct buf answer = { 0 };
    struct filtered_path now = { 0 };
    TRY(git_call(&git, GIT_ARGUMENTS("check-attr", "-z", "filter", "--", path), NULL, &answer,
                 err));
    if (!git_next_filtered(&answer, &now) || !text_equal(now.filter, filter))
        return fail(err, -ESTALE, "your attributes for it have changed since the box started");
    return git_capture(&git, GIT_ARGUMENTS("hash-object", "-w", "--stdin", "--path", path), content,
                       0, id, err);
}

static char *stored_key(const char *path, const struct version *blob)
{
    return text_format("%s %s", version_id(blob).text, path);
}

static int record_stored(struct branch_job *job, const char *path, const struct version *blob,
                         const struct version *stored, struct error *err)
{
    AUTO_FREE char *key = stored_key(path, blob);
    return key && strmap_set(&job->stored, key, version_id(stored).text) == 0 ? 0
                                                                              : fail_memory(err);
}

const char *branch_stored_as(const struct branch_job *job, const char *path,
                             const struct version *blob)
{
    AUTO_FREE char *key = branch_filter_of(job, path) ? stored_key(path, blob) : NULL;
    return key ? strmap_get(&job->stored, key) : NULL;
}

static int refuse(const char *path, const char *filter, struct error *err)
{
    AUTO_BUF struct buf shown = { 0 };
    text_escape(&shown, path, strlen(path), ESCAPE_LINE);
    error_prefix(err, "%.300s cannot be stored as your filter %.60s would store it",
                 buf_text(&shown), filter);
    return fail_advising(err, "mend that, or leave the file out with --exclude PATH");
}

int branch_run_filter(struct branch_job *job, const char *path, const char *filter, int content,
                      struct version *stored, struct error *err)
{
    char first[sizeof GIT_CRYPT_MARK] = { 0 };
    AUTO_BUF struct buf id = { 0 };
    /* git-crypt would encrypt ciphertext again, and no checkout could recover the content. */
    if (pread(content, first, sizeof first, 0) > 0 &&
        memcmp(first, GIT_CRYPT_MARK, sizeof first) == 0)
        error_set(err, -EBADMSG,
                  "the box has it encrypted, so no diff could show it; if the box pulled it, `git "
                  "fetch` here first");
    else if (run_clean_filter(job, path, filter, content, &id, err) == 0)
        return version_set_id(stored, buf_text(&id)) ? record_stored(job, path, stored, stored, err)
                                                     : fail(err, -EBADMSG, "git gave no object id");
    return refuse(path, filter, err);
}

/* A file that the box renamed keeps the blob that the user's filter made. */
static bool is_stored_already(const struct branch_job *job, const struct version *blob,
                              const char *filter)
{
    const struct filters *filters = &job->filters;
    for (size_t i = 0; i < filters->count; i++) {
        const struct change *start = changes_find(&job->start_files, filters->paths[i].path);
        if (start && version_same_content(&start->after, blob) &&
            text_equal(filters->paths[i].filter, filter))
            return true;
    }
    return false;
}

int branch_filter_commits(struct branch_job *job, const struct changes *carried, struct error *err)
{
    for (EACH_CHANGE(at, carried)) {
        const char *filter = branch_filter_of(job, at->path);
        if (!filter || !S_ISREG(at->after.mode) || branch_stored_as(job, at->path, &at->after))
            continue;
        struct version stored = at->after;
        if (!is_stored_already(job, &at->after, filter)) {
            AUTO_CLOSE int content = branch_open_blob(job, &at->after, err);
            TRY(content);
            TRY(branch_run_filter(job, at->path, filter, content, &stored, err));
        }
        TRY(record_stored(job, at->path, &at->after, &stored, err));
    }
    return 0;
}

int branch_keep_stored(struct branch_job *job, const char *commit, struct error *err)
{
    AUTO_CHANGES struct changes changes = { 0 };
    TRY(job->filters.count > 0 ? branch_compare(job, job->start.text, commit, &changes, err) : 0);
    for (EACH_CHANGE(at, &changes))
        if (S_ISREG(at->after.mode) && branch_filter_of(job, at->path) &&
            !branch_stored_as(job, at->path, &at->after))
            TRY(record_stored(job, at->path, &at->after, &at->after, err));
    return 0;
}

static bool user_has_lfs_object(const struct repository *user, const char *name)
{
    AUTO_FREE char *store =
        path_join(user->common_dir, git_config_value(&user->config, "lfs.storage") ?: "lfs");
    AUTO_FREE char *path = store ? path_join(store, name) : NULL;
    return path && access(path, F_OK) == 0;
}

/* The user's git-lfs stores its input under the input's hash. So if the object exists afterwards,
 * the box's copy had the right content. */
static int copy_lfs_object(const struct branch_job *job, const char *path,
                           const struct object_id *target, struct error *err)
{
    const char *id = target->text;
    AUTO_FREE char *name = text_format("objects/%.2s/%.2s/%s", id, id + 2, id);
    if (!name || user_has_lfs_object(&job->user, name))
        return name ? 0 : fail_memory(err);
    AUTO_CLOSE int store =
        open_beneath(job->review->box->fd, COPY_FOLDER "/.git/lfs", O_PATH | O_DIRECTORY);
    AUTO_CLOSE int object = open_beneath(store, name, O_RDONLY | O_NONBLOCK);
    struct stat status;
    if (fstat(object, &status) < 0 || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_size > FILE_SIZE_MAX)
        return fail(err, -ENOENT,
                    "the box lacks its LFS object %.12s, or that is past the limit of 512M; if it "
                    "came from a remote, run `git fetch` on the host first",
                    id);
    TRY(run_clean_filter(job, path, LFS_FILTER, object, NULL, err));
    if (!user_has_lfs_object(&job->user, name))
        return fail(err, -EBADMSG, "the box's LFS object %.12s does not have that hash", id);
    return 0;
}

int branch_copy_lfs_objects(struct branch_job *job, const struct changes *carried,
                            struct error *err)
{
    for (EACH_CHANGE(at, carried)) {
        const char *filter = branch_end_filter_of(job, at->path);
        if (!filter || !text_equal(filter, LFS_FILTER) || !S_ISREG(at->after.mode) ||
            is_stored_already(job, &at->after, filter))
            continue;
        char text[LFS_POINTER_MAX + 1] = { 0 };
        AUTO_CLOSE int blob = branch_open_blob(job, &at->after, err);
        TRY(blob);
        bool is_short = (size_t)pread(blob, text, LFS_POINTER_MAX, 0) < LFS_POINTER_MAX;
        const struct object_id target = lfs_pointer_target(is_short ? text : "");
        if (target.text[0] && copy_lfs_object(job, at->path, &target, err) < 0)
            return refuse(at->path, filter, err);
    }
    return 0;
}
