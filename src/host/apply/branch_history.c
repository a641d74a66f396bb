/* What the user's own history says of the versions in a branch. */
#include "host/apply/branch.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

/* Appends what the commit UPSTREAM has changed since it parted from the user's. */
static int add_changes_of(const struct branching *branching, const char *upstream,
                          struct changes *list, struct error *err)
{
    struct object_id parting;
    if (branching_id(branching, GIT_ARGUMENTS("merge-base", branching->start.text, upstream), NULL,
                     &parting, NULL) < 0)
        return 0;
    return branching_compare(branching, GIT_ARGUMENTS(COMPARE_TREES, parting.text, upstream), NULL,
                             list, err);
}

/* The newest commits of the user's remotes that the tip has. */
static int list_upstream_changes(const struct branching *branching, struct changes *list,
                                 struct error *err)
{
    AUTO_BUF struct buf range = { 0 }, lines = { 0 };
    TRY(branching_range(branching, false, &range, err));
    TRY(git_call(&branching->git, GIT_ARGUMENTS("rev-list", "--boundary", "--stdin"), &range,
                 &lines, err));
    if (lines.len == 0)
        return add_changes_of(branching, branching->tip.text, list, err);
    for (char *rest = lines.data; rest;) {
        const char *boundary = text_after(strsep(&rest, "\n"), "-");
        if (boundary && !text_equal(boundary, branching->start.text))
            TRY(add_changes_of(branching, boundary, list, err));
    }
    return 0;
}

int branching_find_upstream(struct branching *branching, struct error *err)
{
    AUTO_CHANGES struct changes all = { 0 };
    if (branching->ends.count > 0)
        TRY(list_upstream_changes(branching, &all, err));
    for (EACH_CHANGE(at, &all)) {
        const struct change *end = changes_find(&branching->ends, at->path);
        if (!end || !path_is_plain(at->path) || !version_equal(&end->before, &at->before) ||
            !version_equal(&end->after, &at->after) || paths_cover(&branching->excluded, at->path))
            continue;
        const struct change *shown = changes_find(&branching->shown, at->path);
        /* With no key, the box has a filtered file as it is stored. */
        int is_kept = !shown ? !branching_has_checked_out(branching, at->path)
                      : branching_filter_of(branching, at->path) && S_ISREG(at->after.mode)
                          ? branching_blob_holds(branching, &at->after, &shown->after, err)
                          : 0;
        TRY(is_kept);
        if (is_kept && !changes_add(&branching->upstream, at->path, &at->before, &at->after))
            return fail_memory(err);
    }
    changes_sort_distinct(&branching->upstream);
    return 0;
}

/* Gives 1 if the user had committed the blob: anywhere at the start, or ever at this path. */
static int was_committed(const struct branching *branching, const struct change *change,
                         struct error *err)
{
    for (EACH_CHANGE(at, &branching->start_files))
        if (version_same_content(&at->after, &change->after))
            return 1;
    AUTO_STRLIST struct strlist tips = { 0 };
    AUTO_BUF struct buf lines = { .limit = GIT_OUTPUT_MAX };
    AUTO_BUF struct buf found = { 0 };
    AUTO_FREE char *object = text_format("--find-object=%s", version_id(&change->after).text);
    AUTO_FREE char *path = text_format(":(literal)%s", change->path);
    if (!object || !path || branching_known_tips(branching, true, &tips) < 0)
        return fail_memory(err);
    for (size_t i = 0; i < tips.count; i++)
        buf_printf(&lines, "%s\n", tips.items[i]);
    if (tips.count > 0)
        TRY(git_call(&branching->git,
                     GIT_ARGUMENTS("log", "--stdin", "-1", "--format=%H", "--full-history",
                                   "--no-renames", object, "--", path),
                     &lines, &found, err));
    return found.len > 0;
}

static bool is_in_between(const struct branching *branching, const struct change *change)
{
    const struct change *last = changes_find(&branching->last, change->path);
    return version_has_content(&change->after) &&
           !(last && version_same_content(&last->after, &change->after));
}

/* A line for each of IDS: its size in OBJECTS alone, which is NULL for the repository's own. */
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

/* A version is the user's if it was lent, or if the box has only named it, as it may a stash's. */
int branching_list_unpublished(const struct branching *branching, const struct changes *carried,
                               struct changes *unpublished, struct error *err)
{
    AUTO_BUF struct buf ids = { .limit = GIT_OUTPUT_MAX };
    AUTO_BUF struct buf lent = { 0 }, users = { 0 }, own = { 0 };
    for (EACH_CHANGE(at, carried))
        if (is_in_between(branching, at))
            buf_printf(&ids, "%s\n", version_id(&at->after).text);
    if (ids.len == 0 && !ids.failed)
        return 0;
    TRY(look_up(&branching->git, branching->box_git.lent, &ids, &lent, err));
    TRY(look_up(&branching->git, branching->user_objects, &ids, &users, err));
    TRY(look_up(&branching->box_git.git, NULL, &ids, &own, err));
    char *in_lent = lent.data, *in_users = users.data, *in_own = own.data;
    for (EACH_CHANGE(at, carried)) {
        if (!is_in_between(branching, at))
            continue;
        bool is_lent = next_has_content(&in_lent), is_users = next_has_content(&in_users);
        bool is_own = next_has_content(&in_own) || branching_filter_of(branching, at->path);
        int is_public = is_lent || (is_users && !is_own) ? was_committed(branching, at, err) : 1;
        TRY(is_public);
        if (!is_public && !changes_add(unpublished, at->path, NULL, &at->after))
            return fail_memory(err);
    }
    return 0;
}
