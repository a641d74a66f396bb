/* Decides which changes --accept, --exclude and a diff's paths select. */
#include "host/apply/apply.h"
#include "host/apply/steps.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

static int normalize(char *path, const char *workspace, struct error *err)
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
        TRY(normalize(paths->items[i], workspace, err));
    return 0;
}

bool apply_excludes(const struct apply_options *options, const struct change *change)
{
    return change_is_within(&options->exclude, change);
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
    for (EACH_CHANGE(change, changes)) {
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
