/* The last check of a branch. It reads the finished commits, and takes nothing on trust from the
 * steps that made them. */
#include "host/apply/branch.h"
#include "host/apply/steps.h"
#include "host/diff/hazards.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

static const char holds_mine[] = "it holds your own work that was uncommitted when the box "
                                 "started; --include-mine lets that come";

static bool is_withheld(const struct branching *branching, const char *path, bool is_shown)
{
    const struct origin *origin = &branching->review->origin;
    const struct version *given = branching_given(branching, path);
    if (changes_find_above(&origin->withheld, path))
        return true;
    /* An origin of format 1 does not tell a hidden file from one that the user had deleted. */
    return !is_shown && !origin->knows_index && !given &&
           changes_find(&branching->start_files, path);
}

/* Cordon kept no copy of these to compare a commit with. */
static bool is_unread(const struct branching *branching, const char *path)
{
    const struct version *given = branching_given(branching, path);
    return given ? given->size > FILE_SIZE_MAX
                 : paths_cover(&branching->review->origin.layers, path);
}

static bool is_upstreams(const struct branching *branching, const struct change *change)
{
    const struct change *upstream = changes_find(&branching->upstream, change->path);
    return upstream && version_equal(&upstream->after, &change->after);
}

/* The diff starts from the user's uncommitted content, so it shows neither that nor its renaming.
 */
static bool carries_mine(const struct branching *branching, const struct change *change,
                         const struct change *shown)
{
    const struct change *mine = changes_find(&branching->mine, change->path);
    if (!change->after.mode)
        return mine && !mine->after.mode && !shown;
    if (shown && shown->partner && (shown->partner->flags & CHANGE_REPOSITORY))
        return true;
    if (shown && shown->partner)
        mine = changes_find(&branching->mine, shown->partner->path);
    return mine && mine->after.mode;
}

static const char *objection_to(const struct branching *branching, const struct change *change)
{
    const char *path = change->path;
    const struct change *shown = changes_find(&branching->shown, path);
    if (is_upstreams(branching, change))
        return NULL;
    if (is_withheld(branching, path, shown))
        return "it was hidden from the box, or could not be read";
    if (!shown && is_unread(branching, path))
        return "it is too large to compare, or lies in a large ignored folder";
    if (!shown && !branching_has_checked_out(branching, path) &&
        changes_find(&branching->ends, path))
        return "a commit changes it, but the box does not have that checked out";
    if (!branching->options->include_mine && carries_mine(branching, change, shown))
        return holds_mine;
    return NULL;
}

/* The box may have renamed a file of the user's, committed that, and then written over it. */
static bool carries_mine_elsewhere(const struct branching *branching, const struct change *change)
{
    const struct change *last = changes_find(&branching->last, change->path);
    if (!change->after.mode || (last && version_same_content(&last->after, &change->after)))
        return false;
    for (EACH_CHANGE(at, &branching->mine))
        if (version_same_content(&at->after, &change->after) &&
            branching_given(branching, at->path)->size > 0)
            return true;
    return false;
}

static const char *objection_to_own(const struct branching *branching, const struct change *change)
{
    const char *stored = branching_stored_as(branching, change->path, &change->after);
    if (paths_cover(&branching->excluded, change->path))
        return "the commits cannot be made without it";
    if (branching_filter_of(branching, change->path) && S_ISREG(change->after.mode) &&
        !(stored && text_equal(stored, version_id(&change->after).text)))
        return "it is not stored as your filter would store it";
    if (!branching->options->include_mine && carries_mine_elsewhere(branching, change))
        return holds_mine;
    return objection_to(branching, change);
}

static const char *objection_to_end(const struct branching *branching, const struct change *change)
{
    return paths_cover(&branching->excluded, change->path) ? NULL : objection_to(branching, change);
}

static const char *objection_to_unpublished(const struct branching *branching,
                                            const struct change *change)
{
    return objection_to(branching, change) ?: holds_mine;
}

static int object(const struct branching *branching, const struct changes *list,
                  const char *(*objection)(const struct branching *, const struct change *),
                  struct changes *refused)
{
    for (EACH_CHANGE(at, list)) {
        const char *why = objection(branching, at);
        struct change *entry = why ? changes_add(refused, at->path, NULL, NULL) : NULL;
        if (why && !entry)
            return -ENOMEM;
        if (why)
            entry->hazard = why;
    }
    return 0;
}

static int refuse_unshown(const struct branching *branching, const struct carried *carried,
                          struct apply_outcome *outcome, struct error *err)
{
    AUTO_CHANGES struct changes refused = { 0 }, unpublished = { 0 };
    if (!branching->options->include_mine)
        TRY(branching_list_unpublished(branching, &carried->own, &unpublished, err));
    if (object(branching, &carried->own, objection_to_own, &refused) < 0 ||
        object(branching, &unpublished, objection_to_unpublished, &refused) < 0 ||
        object(branching, &branching->last, objection_to, &refused) < 0 ||
        object(branching, &branching->ends, objection_to_end, &refused) < 0)
        return fail_memory(err);
    changes_sort_distinct(&refused);
    bool squash_helps = true;
    for (EACH_CHANGE(at, &refused)) {
        TRY(blocker_add(&outcome->blockers, at->path, at->hazard, err));
        squash_helps &= !changes_find(&branching->shown, at->path);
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
    const struct branching *branching = source;
    const struct object_id id = version_id(version);
    return git_call(&branching->git, GIT_ARGUMENTS("cat-file", "blob", id.text), NULL, out, NULL);
}

static const char *why_unshown(const struct branching *branching, const char *path)
{
    if (changes_find(&branching->last, path))
        return "a commit changes how git stores it; `cordon diff --commits` shows that";
    if (changes_find(&branching->ends, path))
        return "only the commits in between touch it: the box's file is unchanged, so a last "
               "commit takes them back; `cordon diff --commits` shows them";
    return "only the commits in between touch it; `cordon diff --commits` shows them";
}

static const char *hazard_of_commit(const struct branching *branching, const struct change *change)
{
    const struct change *shown = changes_find(&branching->shown, change->path);
    const struct change *mine = changes_find(&branching->mine, change->path);
    const struct change *listed = changes_find(&branching->review->scan.changes, change->path);
    if (!shown && !is_upstreams(branching, change) &&
        !(mine && version_equal(&mine->after, &change->after) && branching->options->include_mine))
        return why_unshown(branching, change->path);
    const char *old_filter = shown && shown->partner && change->after.mode
                                 ? branching_filter_of(branching, shown->partner->path)
                                 : NULL;
    if (old_filter && !text_equal(old_filter, branching_filter_of(branching, change->path) ?: ""))
        return "it was renamed out from under a filter, so a secret would be stored in plain text";
    return listed ? listed->hazard : NULL;
}

int branching_check(struct branching *branching, struct carried *carried,
                    struct apply_outcome *outcome, struct error *err)
{
    const struct review *review = branching->review;
    /* The box may have gone to an older commit, so the whole way from the start counts too. */
    TRY(branching_compare(branching,
                          GIT_ARGUMENTS(COMPARE_TREES, branching->start.text, branching->tip.text),
                          NULL, &branching->last, err));
    TRY(refuse_unshown(branching, carried, outcome, err));
    TRY(branching_check_submodules(branching, &carried->own, err));
    struct changes *all = &carried->inherited;
    if (changes_append(all, &carried->own) < 0 || changes_append(all, &branching->last) < 0)
        return fail_memory(err);
    changes_sort(all);
    const struct hazard_context context = { review->box, &review->origin.followed, all, load_blob,
                                            branching };
    hazards_find(&context, all);
    for (struct change *at = all->items; at < all->items + all->count; at++)
        at->hazard = at->hazard ?: hazard_of_commit(branching, at);
    return apply_refuse_hazards(branching->options, all, outcome, err);
}
