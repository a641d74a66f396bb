/* Has a confined git find which deleted and added files are renames. */
#include "host/diff/import.h"

/* A version with no pack was too large to keep. */
static bool is_rename_candidate(const struct change *change)
{
    const struct version *only = change->before.mode ? &change->before : &change->after;
    return !change->omission && !change->before.mode != !change->after.mode &&
           version_has_content(only) && only->pack;
}

static void pair_up(struct changes *changes, const char *old_path, const char *new_path)
{
    struct change *from = changes_find(changes, old_path);
    struct change *to = changes_find(changes, new_path);
    if (from && to && is_rename_candidate(from) && is_rename_candidate(to) && from->before.mode &&
        to->after.mode && !from->partner && !to->partner) {
        from->partner = to;
        to->partner = from;
    }
}

int renames_find(struct review *review, struct changes *changes, struct error *err)
{
    AUTO_CHANGES struct changes candidates = { 0 };
    size_t added = 0;
    for (EACH_CHANGE(at, changes)) {
        if (!is_rename_candidate(at))
            continue;
        added += at->after.mode != 0;
        if (!changes_add(&candidates, at->path, &at->before, &at->after))
            return fail_memory(err);
    }
    if (added == 0 || added == candidates.count)
        return 0;
    AUTO_BUF struct buf output = { 0 };
    TRY(import_changes(review, &candidates, true, err));
    TRY(git_call(&review->scratch.git,
                 GIT_ARGUMENTS("diff-tree", "-r", FIND_RENAMES, "-z", "--name-status",
                               "--diff-filter=R", IMPORTED_TREES),
                 NULL, &output, err));
    const char *status, *old_path, *new_path = NULL;
    while ((status = git_next_field(&output, new_path)) &&
           (old_path = git_next_field(&output, status)) &&
           (new_path = git_next_field(&output, old_path)))
        pair_up(changes, old_path, new_path);
    return 0;
}

int review_find_renames(struct review *review, struct error *err)
{
    if (!review->has_renames)
        TRY(renames_find(review, &review->scan.changes, err));
    review->has_renames = true;
    return 0;
}
