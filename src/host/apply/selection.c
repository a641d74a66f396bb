/* What --accept, --exclude and a diff's paths mean. */
#include "host/apply/apply.h"
#include "host/apply/steps.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

static int tidy(char *path, const char *workspace, struct error *err)
{
    const char *rest = path[0] == '/' ? path_within(path, workspace) : path;
    if (!path[0] || !rest || text_equal(rest, "..") || text_after(rest, "../") ||
        strstr(rest, "/../") || text_ends_with(rest, "/.."))
        return fail(err, -EINVAL, "'%s' is no path in the workspace; give it from the top of %s",
                    path, workspace);
    char *end = path;
    while (rest[0]) {
        size_t len = strcspn(rest, "/");
        const char *next = rest + len + strspn(rest + len, "/");
        if (len > 1 || (len == 1 && rest[0] != '.')) {
            if (end > path)
                *end++ = '/';
            end = (char *)memmove(end, rest, len) + len;
        }
        rest = next;
    }
    *end = '\0';
    return 0;
}

int selection_tidy(struct strlist *paths, const char *workspace, struct error *err)
{
    for (size_t i = 0; i < paths->count; i++)
        TRY(tidy(paths->items[i], workspace, err));
    return 0;
}

static bool covers_either_name(const struct strlist *paths, const struct change *change)
{
    return paths_cover(paths, change->path) ||
           (change->partner && paths_cover(paths, change->partner->path));
}

int review_narrow(struct review *review, const struct strlist *paths,
                  const struct strlist *excluded, struct error *err)
{
    struct changes *all = &review->scan.changes;
    AUTO_CHANGES struct changes kept = { 0 };
    TRY(review_find_renames(review, err));
    review_find_hazards(review);
    for (const struct change *at = all->items; at < all->items + all->count; at++) {
        if ((paths->count > 0 && !covers_either_name(paths, at)) ||
            covers_either_name(excluded, at))
            continue;
        struct change *copy = changes_add(&kept, at->path, NULL, NULL);
        if (!copy)
            return fail_memory(err);
        char *path = copy->path;
        *copy = *at;
        copy->path = path;
        copy->partner = NULL;
    }
    changes_free(all);
    review->has_renames = false;
    return changes_move(all, &kept) < 0 ? fail_memory(err) : digest_of(all, &review->digest, err);
}

bool apply_excludes(const struct apply_options *options, const struct change *change)
{
    return covers_either_name(&options->exclude, change);
}

bool apply_must_ask(const struct apply_options *options, const struct change *change)
{
    /* A rename is listed under its new name, so that name also accepts the loss of the old. */
    const struct change *listed = change->partner && !change->after.mode ? change->partner : change;
    return change->hazard && !apply_excludes(options, change) &&
           !paths_cover(&options->accept, change->path) &&
           !paths_cover(&options->accept, listed->path);
}

int apply_refuse_hazards(const struct apply_options *options, const struct changes *changes,
                         struct apply_outcome *outcome, struct error *err)
{
    const char *previous = "";
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        if (!apply_must_ask(options, change) || text_equal(change->path, previous))
            continue;
        previous = change->path;
        TRY(blocker_add(&outcome->blockers, change->path, change->hazard, err));
        if (strlist_add(&outcome->hazards.values, change->hazard) < 0 ||
            strlist_add(&outcome->hazards.keys, change->path) < 0)
            return fail_memory(err);
    }
    if (outcome->blockers.count == 0)
        return 0;
    return fail(err, -EPERM,
                "these changes are hazards, which this machine may run unasked; read them, then "
                "name each with --accept PATH or --exclude PATH");
}
