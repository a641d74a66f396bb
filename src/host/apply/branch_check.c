/* The last check of a branch. It reads the finished commits, and does not trust the steps that made
 * them. */
#include "host/apply/branch.h"
#include "host/apply/steps.h"
#include "host/diff/hazards.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

static const char holds_uncommitted[] = "it holds your own work that was uncommitted when the box "
                                        "started; --include-mine lets that come";

static bool is_withheld(const struct branch_job *job, const char *path, bool is_shown)
{
    const struct origin *origin = &job->review->origin;
    const struct version *initial = branch_initial(job, path);
    if (changes_find_above(&origin->withheld, path))
        return true;
    /* An origin of format 1 does not tell a hidden file from one that the user had deleted. */
    return !is_shown && !origin->knows_index && !initial && changes_find(&job->start_files, path);
}

/* True if Cordon kept no copy of the file at PATH to compare a commit with. */
static bool is_uncomparable(const struct branch_job *job, const char *path)
{
    const struct version *initial = branch_initial(job, path);
    return initial ? initial->size > FILE_SIZE_MAX : paths_cover(&job->review->origin.layers, path);
}

static bool is_from_upstream(const struct branch_job *job, const struct change *change)
{
    const struct change *upstream = changes_find(&job->upstream, change->path);
    return upstream && version_equal(&upstream->after, &change->after);
}

/* The diff starts from the user's uncommitted content, so it never shows that, even if renamed. */
static bool has_uncommitted(const struct branch_job *job, const struct change *change,
                            const struct change *shown)
{
    const struct change *uncommitted = changes_find(&job->uncommitted, change->path);
    if (!change->after.mode)
        return uncommitted && !uncommitted->after.mode && !shown;
    if (shown && shown->partner && (shown->partner->flags & CHANGE_REPOSITORY))
        return true;
    if (shown && shown->partner)
        uncommitted = changes_find(&job->uncommitted, shown->partner->path);
    return uncommitted && uncommitted->after.mode;
}

static const char *check_change(const struct branch_job *job, const struct change *change)
{
    const char *path = change->path;
    const struct change *shown = changes_find(&job->shown, path);
    if (is_from_upstream(job, change))
        return NULL;
    if (is_withheld(job, path, shown))
        return "it was hidden from the box, or could not be read";
    if (!shown && is_uncomparable(job, path))
        return "it is too large to compare, or lies in a large ignored folder";
    if (!shown && !branch_has_checked_out(job, path) && changes_find(&job->ends, path))
        return "a commit changes it, but the box does not have that checked out";
    if (!job->options->include_mine && has_uncommitted(job, change, shown))
        return holds_uncommitted;
    return NULL;
}

/* The box may have renamed a file of the user's, committed that, and then written over it. */
static bool has_moved_uncommitted(const struct branch_job *job, const struct change *change)
{
    const struct change *last = changes_find(&job->last, change->path);
    if (!change->after.mode || (last && version_same_content(&last->after, &change->after)))
        return false;
    for (EACH_CHANGE(at, &job->uncommitted))
        if (version_same_content(&at->after, &change->after) &&
            branch_initial(job, at->path)->size > 0)
            return true;
    return false;
}

static const char *check_own(const struct branch_job *job, const struct change *change)
{
    const char *stored = branch_stored_as(job, change->path, &change->after);
    if (paths_cover(&job->excluded, change->path))
        return "the commits cannot be made without it";
    if (branch_filter_of(job, change->path) && S_ISREG(change->after.mode) &&
        !(stored && text_equal(stored, version_id(&change->after).text)))
        return "it is not stored as your filter would store it";
    if (!job->options->include_mine && has_moved_uncommitted(job, change))
        return holds_uncommitted;
    return check_change(job, change);
}

static const char *check_end(const struct branch_job *job, const struct change *change)
{
    return paths_cover(&job->excluded, change->path) ? NULL : check_change(job, change);
}

static const char *check_unpublished(const struct branch_job *job, const struct change *change)
{
    return check_change(job, change) ?: holds_uncommitted;
}

static int add_refused(const struct branch_job *job, const struct changes *list,
                       const char *(*check)(const struct branch_job *, const struct change *),
                       struct changes *refused)
{
    for (EACH_CHANGE(at, list)) {
        const struct change entry = { at->path, .hazard = check(job, at) };
        if (entry.hazard && !changes_add_copy(refused, &entry))
            return -ENOMEM;
    }
    return 0;
}

static int refuse_unshown(const struct branch_job *job, const struct carried *carried,
                          struct apply_outcome *outcome, struct error *err)
{
    AUTO_CHANGES struct changes refused = { 0 }, unpublished = { 0 };
    if (!job->options->include_mine)
        TRY(branch_list_unpublished(job, &carried->own, &unpublished, err));
    if (add_refused(job, &carried->own, check_own, &refused) < 0 ||
        add_refused(job, &unpublished, check_unpublished, &refused) < 0 ||
        add_refused(job, &job->last, check_change, &refused) < 0 ||
        add_refused(job, &job->ends, check_end, &refused) < 0)
        return fail_memory(err);
    changes_sort_distinct(&refused);
    bool squash_helps = true;
    for (EACH_CHANGE(at, &refused)) {
        TRY(blocker_add(&outcome->blockers, at->path, at->hazard, err));
        squash_helps &= !changes_find(&job->shown, at->path);
    }
    if (refused.count == 0)
        return 0;
    return fail(err, -EPERM,
                "the branch would carry what the diff does not show; leave each out with --exclude "
                "PATH%s; for commits that it pulled, run `git fetch` here first",
                squash_helps ? ", or take the diff alone with --squash" : "");
}

static int load_blob(const void *source, const struct version *version, struct buf *out)
{
    const struct branch_job *job = source;
    const struct object_id id = version_id(version);
    return git_call(&job->git, GIT_ARGUMENTS("cat-file", "blob", id.text), NULL, out, NULL);
}

static const char *why_unshown(const struct branch_job *job, const char *path)
{
    if (changes_find(&job->last, path))
        return "a commit changes how git stores it; `cordon diff --commits` shows that";
    if (changes_find(&job->ends, path))
        return "only the commits in between touch it: the box's file is unchanged, so a last "
               "commit takes them back; `cordon diff --commits` shows them";
    return "only the commits in between touch it; `cordon diff --commits` shows them";
}

static const char *hazard_of_commit(const struct branch_job *job, const struct change *change)
{
    const struct change *shown = changes_find(&job->shown, change->path);
    const struct change *uncommitted = changes_find(&job->uncommitted, change->path);
    const struct change *listed = changes_find(&job->review->scan.changes, change->path);
    if (!shown && !is_from_upstream(job, change) &&
        !(uncommitted && version_equal(&uncommitted->after, &change->after) &&
          job->options->include_mine))
        return why_unshown(job, change->path);
    const char *old_filter = shown && shown->partner && change->after.mode
                                 ? branch_filter_of(job, shown->partner->path)
                                 : NULL;
    if (old_filter && !text_equal(old_filter, branch_filter_of(job, change->path) ?: ""))
        return "it was renamed out from under a filter, so a secret would be stored in plain text";
    return listed ? listed->hazard : NULL;
}

int branch_check(struct branch_job *job, struct carried *carried, struct apply_outcome *outcome,
                 struct error *err)
{
    const struct review *review = job->review;
    /* The box may have checked out an older commit, so also compare the start with the tip. */
    TRY(branch_compare(job, job->start.text, job->tip.text, &job->last, err));
    TRY(refuse_unshown(job, carried, outcome, err));
    TRY(branch_check_submodules(job, &carried->own, err));
    struct changes *all = &carried->inherited;
    if (changes_append(all, &carried->own) < 0 || changes_append(all, &job->last) < 0)
        return fail_memory(err);
    changes_sort(all);
    const struct hazard_context context = { review->box, &review->origin.followed, all, load_blob,
                                            job };
    hazards_find(&context, all);
    for (struct change *at = all->items; at && at < all->items + all->count; at++)
        at->hazard = at->hazard ?: hazard_of_commit(job, at);
    return apply_refuse_hazards(job->options, all, outcome, err);
}
