/* Checks the versions in a branch against the user's own history. */
#include "host/apply/branch.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

/* Appends what the commit UPSTREAM has changed since its merge base with the user's commit. */
static int add_changes_of(const struct branch_job *job, const char *upstream, struct changes *list,
                          struct error *err)
{
    struct object_id merge_base;
    if (git_call_for_id(&job->git, GIT_ARGUMENTS("merge-base", job->start.text, upstream), NULL,
                        &merge_base, NULL) < 0)
        return 0;
    return branch_compare(job, merge_base.text, upstream, list, err);
}

/* Lists the changes of the newest commits from the user's remotes that the tip contains. */
static int list_upstream_changes(const struct branch_job *job, struct changes *list,
                                 struct error *err)
{
    AUTO_STRLIST struct strlist bases = { 0 };
    TRY(branch_list_bases(job, &bases, err));
    for (size_t i = 0; i < bases.count; i++)
        if (!text_equal(bases.items[i], job->start.text))
            TRY(add_changes_of(job, bases.items[i], list, err));
    return 0;
}

int branch_find_upstream(struct branch_job *job, struct error *err)
{
    AUTO_CHANGES struct changes all = { 0 };
    if (job->ends.count > 0)
        TRY(list_upstream_changes(job, &all, err));
    for (EACH_CHANGE(at, &all)) {
        const struct change *end = changes_find(&job->ends, at->path);
        if (!end || !path_is_plain(at->path) || !version_equal(&end->before, &at->before) ||
            !version_equal(&end->after, &at->after) || paths_cover(&job->excluded, at->path))
            continue;
        const struct change *shown = changes_find(&job->shown, at->path);
        /* A box has no key, so a filtered file that it pulled is still in its stored form. */
        int is_kept = !shown ? !branch_has_checked_out(job, at->path)
                      : branch_filter_of(job, at->path) && S_ISREG(at->after.mode)
                          ? branch_blob_equals(job, &at->after, &shown->after, err)
                          : 0;
        TRY(is_kept);
        if (is_kept && !changes_add(&job->upstream, at->path, &at->before, &at->after))
            return fail_memory(err);
    }
    changes_sort_distinct(&job->upstream);
    return 0;
}

/* Gives 1 if the user had committed the blob: anywhere at the start, or ever at this path. */
static int was_committed(const struct branch_job *job, const struct change *change,
                         struct error *err)
{
    for (EACH_CHANGE(at, &job->start_files))
        if (version_same_content(&at->after, &change->after))
            return 1;
    AUTO_STRLIST struct strlist tips = { 0 };
    AUTO_BUF struct buf lines = { .limit = GIT_OUTPUT_MAX };
    AUTO_BUF struct buf found = { 0 };
    AUTO_FREE char *object = text_format("--find-object=%s", version_id(&change->after).text);
    AUTO_FREE char *path = text_format(":(literal)%s", change->path);
    if (!object || !path || branch_known_tips(job, true, &tips) < 0)
        return fail_memory(err);
    git_put_ids(&lines, "", &tips);
    if (tips.count > 0)
        TRY(git_call(&job->git,
                     GIT_ARGUMENTS("log", "--stdin", "-1", "--format=%H", "--full-history",
                                   "--no-renames", object, "--", path),
                     &lines, &found, err));
    return found.len > 0;
}

static bool is_intermediate(const struct branch_job *job, const struct change *change)
{
    const struct change *last = changes_find(&job->last, change->path);
    return version_has_content(&change->after) &&
           !(last && version_same_content(&last->after, &change->after));
}

/* Appends a line for each of IDS: its size, or that it is missing. Git looks only in the folder
 * OBJECTS or, if that is NULL, in the repository's own objects. */
static int look_up(const struct git *git, const char *objects, const struct buf *ids,
                   struct buf *sizes, struct error *err)
{
    struct git alone = *git;
    alone.objects = objects;
    alone.alternates[0] = objects;
    alone.alternates[1] = alone.alternates[2] = NULL;
    return git_call(&alone, GIT_ARGUMENTS("cat-file", "--batch-check=%(objectsize)"), ids, sizes,
                    err);
}

static bool next_has_content(char **sizes)
{
    const char *size = strsep(sizes, "\n");
    return size && size[0] && !text_ends_with(size, "missing") && !text_equal(size, "0");
}

/* A blob is the user's if it was lent, or if the box only named its id, as from a stash. */
int branch_list_unpublished(const struct branch_job *job, const struct changes *carried,
                            struct changes *unpublished, struct error *err)
{
    AUTO_BUF struct buf ids = { .limit = GIT_OUTPUT_MAX };
    AUTO_BUF struct buf lent = { 0 }, users = { 0 }, own = { 0 };
    for (EACH_CHANGE(at, carried))
        if (is_intermediate(job, at))
            buf_printf(&ids, "%s\n", version_id(&at->after).text);
    if (ids.len == 0 && !ids.failed)
        return 0;
    TRY(look_up(&job->git, job->box_git.lent, &ids, &lent, err));
    TRY(look_up(&job->git, job->user_objects, &ids, &users, err));
    TRY(look_up(&job->box_git.git, NULL, &ids, &own, err));
    char *in_lent = lent.data, *in_users = users.data, *in_own = own.data;
    for (EACH_CHANGE(at, carried)) {
        if (!is_intermediate(job, at))
            continue;
        bool is_lent = next_has_content(&in_lent), is_users = next_has_content(&in_users);
        bool is_own = next_has_content(&in_own) || branch_filter_of(job, at->path);
        int is_public = is_lent || (is_users && !is_own) ? was_committed(job, at, err) : 1;
        TRY(is_public);
        if (!is_public && !changes_add(unpublished, at->path, NULL, &at->after))
            return fail_memory(err);
    }
    return 0;
}
