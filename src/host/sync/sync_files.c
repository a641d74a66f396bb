/* Finds what the user has changed since the base, and merges it with the box's files. */
#include "host/apply/merge.h"
#include "host/sync/sync.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/changeset/edit.h"

static const struct change no_entry;

static const struct change *entry_in(const struct changes *list, const char *path)
{
    return changes_find(list, path) ?: &no_entry;
}

static const struct change *in_base(const struct sync *sync, const char *path)
{
    return changes_find(&sync->synced, path) ?: entry_in(&sync->first, path);
}

static const struct change *in_user(const struct sync *sync, const char *path)
{
    const struct change *first = entry_in(&sync->first, path);
    return first->flags & CHANGE_VISITED ? first : entry_in(&sync->user, path);
}

/* A folder's entry holds ignore rules, and is no file. */
static const struct version *file_of(const struct change *entry)
{
    return version_has_content(&entry->after) ? &entry->after : &no_entry.after;
}

static int record(struct sync *sync, const char *path, const struct change *user)
{
    const struct change entry = { (char *)path, .after = user->after,
                                  .flags = user->flags & ~CHANGE_VISITED };
    return (!path[0] && !user->after.mode) || changes_add_copy(&sync->record, &entry) ? 0 : -ENOMEM;
}

/* The snapshot also leaves out a file that git now ignores. */
static bool is_still_there(const struct sync *sync, const char *path)
{
    AUTO_CLOSE int root = open_exactly(sync->review->box->workspace, O_PATH | O_DIRECTORY);
    AUTO_CLOSE int fd = open_beneath(root, path, O_PATH | O_NOFOLLOW);
    struct stat status;
    if (fd < 0)
        return root < 0 || (fd != -ENOENT && fd != -ENOTDIR && fd != -ELOOP);
    return fstat(fd, &status) < 0 || S_ISREG(status.st_mode) || S_ISLNK(status.st_mode);
}

/* GIVEN is what the box and the user last agreed on. */
static bool stays_out(const struct sync *sync, const char *path, const struct change *given,
                      const struct change *user, bool is_applied)
{
    if (paths_cover(&sync->review->origin.layers, path) ||
        (is_applied && (user->flags & CHANGE_STAND_IN)))
        return true;
    if (!version_is_held(&user->after) && !version_equal(&given->after, &user->after))
        say_of_path("left out:", path, omission_text(OMITTED_LARGE));
    if (!file_of(user)->mode || (user->flags & CHANGE_IGNORED))
        return (given->flags & CHANGE_IGNORED) || changes_find_above(&sync->fresh.withheld, path);
    return !version_is_held(&user->after);
}

static int compare(struct sync *sync, const char *path, const struct change *user,
                   struct changes *incoming)
{
    const struct change *applied = changes_find(&sync->review->history.applied, path);
    const struct change *given = applied ?: in_base(sync, path);
    const struct version *before = file_of(given), *after = file_of(user);
    if (!before->mode && !after->mode) {
        bool has_same_rules = version_same_content(&given->after, &user->after) &&
                              given->after.mode == user->after.mode && given->flags == user->flags;
        return has_same_rules || applied ? 0 : record(sync, path, user);
    }
    if (stays_out(sync, path, given, user, applied))
        return 0;
    if ((user->flags & CHANGE_IGNORED) || (!after->mode && is_still_there(sync, path)))
        return before->mode ? record(sync, path,
                                     &(struct change){ .after = *before, .flags = CHANGE_IGNORED })
                            : 0;
    /* A box that has cleaned an ignored file away has not deleted the tracked one. */
    bool was_ignored = given->flags & CHANGE_IGNORED;
    if (was_ignored && !sync_in_box(sync, path)->mode)
        before = &no_entry.after;
    if (version_equal(before, after))
        return was_ignored ? record(sync, path, user) : 0;
    sync->outcome->discarded += applied && version_equal(after, file_of(in_base(sync, path)));
    return changes_add(incoming, path, before, after) ? record(sync, path, user) : -ENOMEM;
}

static int list_incoming(struct sync *sync, struct changes *incoming)
{
    /* Any other path is as it was at the start, in the user's tree and in the base. */
    const struct changes *const lists[] = { &sync->user, &sync->first, &sync->synced,
                                            &sync->review->history.applied };
    AUTO_CHANGES struct changes paths = { 0 };
    for (size_t i = 0; i < COUNT(lists); i++)
        for (EACH_CHANGE(at, lists[i]))
            if (!(at->flags & CHANGE_VISITED) && !changes_add(&paths, at->path, NULL, NULL))
                return -ENOMEM;
    changes_sort_distinct(&paths);
    for (EACH_CHANGE(at, &paths))
        TRY(compare(sync, at->path, in_user(sync, at->path), incoming));
    return 0;
}

static int add_step(struct sync *sync, const char *path, const struct version *wanted,
                    struct error *err)
{
    const struct version *found = sync_in_box(sync, path);
    if (version_equal(found, wanted))
        return 0;
    return changes_add(&sync->steps, path, found, wanted) ? 0 : fail_memory(err);
}

static int add_conflict(struct sync *sync, const char *path, const char *why, struct error *err)
{
    return changes_add(&sync->unsettled, path, NULL, NULL)
               ? blocker_add(&sync->outcome->conflicts, path, why, err)
               : fail_memory(err);
}

/* Where no markers can be written, both sides must stay: the box's file gets another name. */
static int keep_both(struct sync *sync, const char *path, const struct merge_inputs *inputs,
                     struct error *err)
{
    AUTO_FREE char *kept = text_format("%s" EDIT_KEPT_SUFFIX, path);
    for (int n = 2; kept && sync_in_box(sync, kept)->mode; n++) {
        free(kept);
        kept = text_format("%s" EDIT_KEPT_SUFFIX "%d", path, n);
    }
    if (!kept || !changes_add(&sync->steps, kept, NULL, inputs->target))
        return fail_memory(err);
    TRY(add_step(sync, path, inputs->source, err));
    return add_conflict(sync, path,
                        "yours has this name, and the box's now ends in " EDIT_KEPT_SUFFIX, err);
}

/* Plans the merge of INPUTS at PATH, or a conflict. As in git, an edit outlasts a deletion. */
static int merge_at(struct sync *sync, const char *path, const struct merge_inputs *inputs,
                    struct error *err)
{
    if (!version_is_held(inputs->target))
        return fail_at(err, -E2BIG, path,
                       "is too large in the box to be merged, for its size or for lack of room");
    struct version merged;
    int result = merge_versions(sync->review, path, inputs, sync->with_markers, &merged, err);
    TRY(result);
    sync->outcome->merged += result == MERGE_CLEAN;
    if (result != MERGE_CONFLICT)
        return add_step(sync, path, &merged, err)
                   ?: result == MERGE_MARKED
                      ? add_conflict(sync, path, "it has conflict markers", err)
                      : 0;
    if (sync->with_markers && inputs->target->mode && inputs->source->mode)
        return keep_both(sync, path, inputs, err);
    const struct merge_inputs as_apply = { inputs->base, inputs->source, inputs->target };
    TRY(inputs->target->mode ? 0 : add_step(sync, path, inputs->source, err));
    return add_conflict(sync, path, merge_why_conflict(&as_apply), err);
}

static bool is_edited_in_box(const struct sync *sync, const struct change *change)
{
    const struct version *found = sync_in_box(sync, change->path);
    return !version_equal(found, &change->before) && !version_equal(found, &change->after);
}

/* Lists the files that the box has deleted and the user has edited, and those that the box has
 * added, so that git can pair them. */
static int list_box_renames(const struct sync *sync, const struct changes *incoming,
                            struct changes *renames)
{
    for (EACH_CHANGE(at, incoming))
        if (at->before.mode && at->after.mode && !sync_in_box(sync, at->path)->mode &&
            !changes_add(renames, at->path, &at->before, NULL))
            return -ENOMEM;
    for (EACH_CHANGE(at, &sync->own))
        if (renames->count > 0 && at->after.mode && path_is_plain(at->path) &&
            !in_user(sync, at->path)->after.mode && !changes_find(incoming, at->path) &&
            !changes_add(renames, at->path, NULL, &at->after))
            return -ENOMEM;
    changes_sort(renames);
    return 0;
}

/* True for a file that the user has renamed, and the box has edited or deleted. */
static bool follows_rename(const struct sync *sync, const struct change *old)
{
    return old->partner && !version_equal(sync_in_box(sync, old->path), &old->before) &&
           !sync_in_box(sync, old->partner->path)->mode;
}

static int plan_change(struct sync *sync, const struct change *change,
                       const struct changes *box_renames, struct error *err)
{
    const struct change *old = change->after.mode ? change->partner : change;
    if (old && follows_rename(sync, old)) {
        const struct merge_inputs inputs = { &old->before, sync_in_box(sync, old->path),
                                             &change->after };
        if (strmap_set(&sync->moved, old->path, old->partner->path) < 0)
            return fail_memory(err);
        return old == change ? add_step(sync, change->path, &change->after, err)
                             : merge_at(sync, change->path, &inputs, err);
    }
    if (!is_edited_in_box(sync, change))
        return add_step(sync, change->path, &change->after, err);
    const char *path = (entry_in(box_renames, change->path)->partner ?: change)->path;
    if (path != change->path && strmap_set(&sync->moved_by_box, path, change->path) < 0)
        return fail_memory(err);
    const struct merge_inputs inputs = { &change->before, sync_in_box(sync, path), &change->after };
    return merge_at(sync, path, &inputs, err);
}

int sync_plan_files(struct sync *sync, struct error *err)
{
    AUTO_CHANGES struct changes incoming = { 0 }, box_renames = { 0 };
    if (list_incoming(sync, &incoming) < 0 || list_box_renames(sync, &incoming, &box_renames) < 0)
        return fail_memory(err);
    bool may_follow = false;
    for (EACH_CHANGE(at, &incoming))
        may_follow |= !at->after.mode && !version_equal(sync_in_box(sync, at->path), &at->before);
    TRY(may_follow ? renames_find(sync->review, &incoming, err) : 0);
    TRY(renames_find(sync->review, &box_renames, err));
    for (EACH_CHANGE(at, &incoming))
        TRY(plan_change(sync, at, &box_renames, err));
    changes_sort(&sync->steps);
    changes_sort(&sync->unsettled);
    sync->outcome->files = incoming.count;
    if (sync->unsettled.count == 0 || sync->with_markers)
        return 0;
    const char *name = sync->review->box->name;
    return fail(err, -EEXIST,
                "your changes conflict with the work in box %s; `cordon sync %s --markers` leaves "
                "conflict markers there, for the agent to resolve",
                name, name);
}

/* Until it is committed, an applied file stays the box's work, which a branch may carry. */
int sync_absorb_committed(struct sync *sync, struct error *err)
{
    AUTO_CHANGES struct changes absorbed = { 0 };
    for (EACH_CHANGE(at, &sync->review->history.applied)) {
        const struct change *user = in_user(sync, at->path);
        const struct change entry = { at->path, .after = user->after,
                                      .flags = user->flags & ~CHANGE_VISITED };
        if (changes_find(&sync->committed, at->path) && version_equal(&at->after, file_of(user)) &&
            !changes_add_copy(&absorbed, &entry))
            return fail_memory(err);
    }
    return changes_overlay(&sync->record, &absorbed) < 0 ? fail_memory(err) : 0;
}
