/* Writes patches. One run of git handles all the small files of a group. Each large file gets its
 * own run, so that a file which cannot be shown does not take others with it. */
#include "host/diff/import.h"
#include "host/diff/text_check.h"

#include <sys/param.h>

/* Git needs about 160 bytes of memory for each line. */
#define LINES_MAX 8000000
/* A large file is on the disk as git's input, in git's pack, and in the patch. */
#define COPIES_ON_DISK 2.5

enum group {
    GROUP_NONE,
    GROUP_PLAIN,
    GROUP_AS_TEXT,
    GROUP_GITLINKS, /* apart, since the files of a new submodule lie beneath its pointer */
    GROUP_LARGE,
};

struct patch_job {
    struct review *review;
    enum patch_form form;
    const struct change *only;
    int out;
};

static bool shows_as_text(const struct patch_job *job, const struct change *change)
{
    bool hides_text = change->hides_text || (change->partner && change->partner->hides_text);
    return job->form != PATCH_WHOLE &&
           (hides_text || (job->form == PATCH_TEXT && !change_is_large(change)));
}

static enum group group_of(const struct patch_job *job, const struct change *change)
{
    if (change->omission || (job->only && change != job->only && change != job->only->partner) ||
        (job->form == PATCH_HIDDEN_TEXT && !shows_as_text(job, change)))
        return GROUP_NONE;
    if (change_is_large(change) && !change_keeps_content(change))
        return GROUP_LARGE;
    if (change_is_gitlink(change))
        return GROUP_GITLINKS;
    return shows_as_text(job, change) ? GROUP_AS_TEXT : GROUP_PLAIN;
}

static int compare(const struct patch_job *job, const struct changes *list,
                   const char *const *arguments, struct error *err)
{
    int result = import_changes(job->review, list, false, err)
                     ?: git_call_to_file(&job->review->scratch.git, arguments, NULL, job->out, err);
    tree_remove(job->review->scratch.dir, "git/objects/pack");
    return result;
}

static int put_group(const struct patch_job *job, enum group group, struct error *err)
{
    AUTO_CHANGES struct changes list = { 0 };
    for (EACH_CHANGE(at, &job->review->scan.changes))
        if (group_of(job, at) == group && !changes_add_copy(&list, at))
            return fail_memory(err);
    const char *form = group == GROUP_AS_TEXT     ? "--text"
                       : job->form == PATCH_WHOLE ? "--binary"
                                                  : "-p";
    if (list.count == 0)
        return 0;
    return compare(job, &list,
                   GIT_ARGUMENTS("diff-tree", "-r", "-p", FIND_RENAMES, form, IMPORTED_TREES), err);
}

/* Sets the omission of a large change that cannot be shown, or else subtracts its disk use from
 * *ROOM. Gives 1 if the change is to be shown as a binary. */
static int check_large(const struct patch_job *job, struct change *change, double *room,
                       struct error *err)
{
    struct text_stats before = { 0 }, after = { 0 };
    const struct contents *contents = &job->review->contents;
    int result = text_stats_of(contents, &change->before, &before)
                     ?: text_stats_of(contents, &change->after, &after);
    if (result < 0)
        return contents_failure(result, change->path, err);
    bool is_binary = (before.is_binary_to_git || after.is_binary_to_git) &&
                     (job->form == PATCH_STAT || !shows_as_text(job, change));
    double cost = COPIES_ON_DISK * (double)(change->before.size + change->after.size);
    if (!is_binary && before.lines + after.lines > LINES_MAX)
        change->omission = OMITTED_LINES;
    else if (cost > *room)
        change->omission = OMITTED_DISK;
    else
        *room -= cost;
    return is_binary;
}

static int put_large(const struct patch_job *job, struct change *change, struct error *err)
{
    const struct changes one = { change, 1 };
    double room = (double)change_scan_room(job->review->box);
    int is_binary = check_large(job, change, &room, err);
    if (is_binary < 0 || change->omission)
        return MIN(is_binary, 0);
    off_t start = lseek(job->out, 0, SEEK_CUR);
    int result =
        is_binary ? patch_large_binary(job->review, &one, job->form == PATCH_WHOLE, job->out, err)
                  : compare(job, &one,
                            GIT_ARGUMENTS("diff-tree", "-r", "-p", "--text", IMPORTED_TREES), err);
    if (result == 0)
        return 0;
    change->omission = result == -ENOSPC || result == -EDQUOT ? OMITTED_DISK : OMITTED_LINES;
    return ftruncate(job->out, start) < 0 || lseek(job->out, start, SEEK_SET) < 0 ? result : 0;
}

static int put_patch(const struct patch_job *job, struct error *err)
{
    const struct changes *all = &job->review->scan.changes;
    for (enum group group = GROUP_PLAIN; group < GROUP_LARGE; group++)
        TRY(put_group(job, group, err));
    for (struct change *at = all->items; at && at < all->items + all->count; at++)
        if (group_of(job, at) == GROUP_LARGE)
            TRY(put_large(job, at, err));
    return 0;
}

/* Uses one run of git, so that the totals are right. Git reads no file above the threshold, unless
 * it looks for a rename between two such files. */
static int put_stat(const struct patch_job *job, struct error *err)
{
    const struct changes *all = &job->review->scan.changes;
    AUTO_CHANGES struct changes list = { 0 };
    double room = (double)change_scan_room(job->review->box);
    const char *setting = "core.bigFileThreshold=1g";
    bool adds_binary = false, deletes_binary = false;
    for (struct change *at = all->items; at && at < all->items + all->count; at++) {
        int is_binary = group_of(job, at) == GROUP_LARGE ? check_large(job, at, &room, err) : 0;
        TRY(is_binary);
        if (at->omission)
            continue;
        if (is_binary)
            setting = STREAM_LARGE_FILES;
        adds_binary |= is_binary && !at->before.mode;
        deletes_binary |= is_binary && !at->after.mode;
        if (!changes_add_copy(&list, at))
            return fail_memory(err);
    }
    return compare(job, &list,
                   GIT_ARGUMENTS("-c", setting, "diff-tree", "-r", "--stat", FIND_RENAMES,
                                 adds_binary && deletes_binary ? "-M100%" : "-M", IMPORTED_TREES),
                   err);
}

int review_patch(struct review *review, enum patch_form form, const struct change *only,
                 struct error *err)
{
    AUTO_CLOSE int patch = scratch_file(&review->scratch, "patch", err);
    TRY(patch);
    const struct patch_job job = { review, form, only, patch };
    TRY(review_find_renames(review, err));
    review_find_hazards(review);
    if (review->scan.changes.count > 0)
        TRY(form == PATCH_STAT ? put_stat(&job, err) : put_patch(&job, err));
    if (lseek(patch, 0, SEEK_SET) < 0)
        return fail(err, -errno, "cannot read the patch: %m");
    return take_fd(&patch);
}
