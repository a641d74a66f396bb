/* Compares one file of the box with its base. */
#include "confined/changes/walk.h"

int walk_fail(const struct walk *walk, int code)
{
    if (code == -ESTALE || code == -ENOENT)
        return fail(walk->err, code, "%.300s changed while it was being read; try again",
                    walk->path);
    return fail(walk->err, code, "%.300s: %m", walk->path);
}

static int capture(struct walk *walk, struct walk_file *file, bool keep)
{
    int result =
        contents_capture(keep ? &walk->contents : NULL, file->dir, file->name, &file->version);
    return result < 0 ? walk_fail(walk, result) : 0;
}

/* Gives 1 if NOW is the same as KNOWN, whose hash is known. */
static int matches(struct walk *walk, const struct version *known, struct walk_file *now)
{
    if (version_git_mode(known) != version_git_mode(&now->version) ||
        known->size != now->version.size || known->size > FILE_SIZE_MAX)
        return 0;
    TRY(capture(walk, now, false));
    return version_same_content(known, &now->version);
}

/* A box can set any time of a file except its ctime. If a box fooled this check anyway, its change
 * would be neither shown nor applied. */
static bool has_same_stamp(const struct walk *walk, const struct version *base,
                           const struct version *now)
{
    return version_same_stamp(base, now) &&
           (base->ctime < walk->base_time || base->size > FILE_SIZE_MAX);
}

static int is_unchanged(struct walk *walk, const struct version *base, struct walk_file *lower,
                        struct walk_file *now)
{
    if (!now || (!lower && !base->mode))
        return !now && !lower && !base->mode;
    if (!lower)
        return has_same_stamp(walk, base, &now->version) ? 1 : matches(walk, base, now);
    if (lower->version.size != now->version.size || lower->version.size > FILE_SIZE_MAX)
        return 0;
    TRY(capture(walk, lower, false));
    return matches(walk, &lower->version, now);
}

static int is_on_branch(struct walk *walk, struct walk_file *now)
{
    const struct change *branched = changes_find(&walk->branched, walk->path);
    if (!branched || !now)
        return branched && !branched->after.mode;
    return matches(walk, &branched->after, now);
}

/* Uses only sizes, so that no byte of an oversized file is read. */
static enum omission apply_limits(struct walk *walk, const struct version *before,
                                  const struct walk_file *now)
{
    uint64_t size = now ? now->version.size : 0;
    uint64_t holes = now && size > now->allocated + MIB ? size - now->allocated : 0;
    if (size > FILE_SIZE_MAX || before->size > FILE_SIZE_MAX)
        return OMITTED_LARGE;
    if (walk->holes + holes > HOLES_MAX)
        return OMITTED_SPARSE;
    if (walk->bytes + size > TOTAL_SIZE_MAX)
        return OMITTED_TOTAL;
    /* An apply keeps the user's file too, for an undo. */
    uint64_t cost = now ? size + before->size : 0;
    if (cost > MIB && walk->disk + cost > walk->request.room)
        return OMITTED_DISK;
    walk->disk += cost;
    walk->holes += holes;
    walk->bytes += size;
    return NOT_OMITTED;
}

int walk_count(struct walk *walk, bool ignored, struct change **change)
{
    *(ignored ? &walk->ignored : &walk->files) += 1;
    if (walk->request.depth == CHANGE_SCAN_COUNT || (ignored && !walk->request.with_ignored))
        return 0;
    if (walk->changes.count == CHANGES_MAX)
        return fail(walk->err, -E2BIG,
                    "it has more than the limit of %d changed files; start it again, and remove "
                    "those that you do not need",
                    CHANGES_MAX);
    *change = changes_add(&walk->changes, walk->path, NULL, NULL);
    if (!*change)
        return fail_memory(walk->err);
    (*change)->flags = ignored ? CHANGE_IGNORED : 0;
    return 1;
}

static int describe(struct walk *walk, const struct version *base, struct walk_file *lower,
                    struct walk_file *now, struct change *change)
{
    bool keep = walk->request.depth == CHANGE_SCAN_FREEZE;
    change->omission = apply_limits(walk, lower ? &lower->version : base, now);
    if (!change->omission && lower)
        TRY(capture(walk, lower, keep));
    if (!change->omission && now)
        TRY(capture(walk, now, keep));
    change->before = lower ? lower->version : *base;
    if (now)
        change->after = now->version;
    if (lower && lower->is_edited)
        change->flags |= CHANGE_NO_BASE;
    return 0;
}

int walk_compare(struct walk *walk, const struct change *entry, struct walk_file *lower,
                 struct walk_file *now, bool ignored)
{
    static const struct version nothing;
    if (walk_is_checkpoint(walk))
        return checkpoint_compare(walk, entry, now, ignored);
    const struct version *base = entry ? &entry->after : &nothing;
    const struct change *tracked = changes_find(&walk->index, walk->path);
    int exempting_flag = !now ? INDEX_MAY_BE_ABSENT : base->mode || lower ? 0 : INDEX_CHECKED_OUT;
    if (tracked && (tracked->flags & exempting_flag))
        return 0;
    /* As in git, a tracked file is never ignored, because a commit may contain it. */
    ignored = ignored && !(tracked && walk->origin.knows_index);
    int result = is_unchanged(walk, base, lower, now);
    if (result == 0 && walk->request.depth == CHANGE_SCAN_COUNT)
        result = is_on_branch(walk, now);
    if (result != 0)
        return result < 0 ? result : 0;
    struct change *change = NULL;
    result = walk_count(walk, ignored, &change);
    return result <= 0 ? result : describe(walk, base, lower, now, change);
}

int walk_too_deep(struct walk *walk, bool ignored)
{
    struct change *change = NULL;
    int result = walk_is_checkpoint(walk) ? 0 : walk_count(walk, ignored, &change);
    if (result > 0)
        change->omission = OMITTED_DEEP;
    return result < 0 ? result : 0;
}
