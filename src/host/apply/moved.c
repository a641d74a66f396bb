/* Finds where the user has moved the files that the box edited, by content, as git does. */
#include "host/apply/steps.h"
#include "lib/base/path.h"

#include <sys/param.h>

#define CANDIDATES_MAX 5000
#define CANDIDATE_BYTES_MAX (256 * MIB)

struct search {
    struct review *review;
    int root;
    const struct changes *base;
    uint64_t smallest; /* of the files that have gone */
    uint64_t largest;
    uint64_t bytes;
};

static struct version stat_path(int root, const char *path, int *parent)
{
    struct version found = { 0 };
    *parent = open_parent(root, path, O_PATH);
    if (*parent >= 0)
        version_at(*parent, path_name(path), &found);
    return found;
}

static int add_missing(struct search *search, struct changes *moved)
{
    for (EACH_CHANGE(at, &search->review->scan.changes)) {
        AUTO_CLOSE int parent = -1;
        if (at->omission || !S_ISREG(at->before.mode) || !S_ISREG(at->after.mode) ||
            (at->flags & CHANGE_IGNORED) || stat_path(search->root, at->path, &parent).mode)
            continue;
        search->smallest = MIN(search->smallest, at->before.size);
        search->largest = MAX(search->largest, at->before.size);
        if (!changes_add(moved, at->path, &at->before, NULL))
            return -ENOMEM;
    }
    return 0;
}

static bool is_new(const struct search *search, const char *path)
{
    const struct review *review = search->review;
    const struct change *known =
        changes_find(&review->history.applied, path) ?: changes_find(search->base, path);
    return path_is_plain(path) && !(known && known->after.mode) &&
           !changes_find(&review->scan.changes, path) &&
           !changes_find_above(&review->origin.withheld, path) &&
           !paths_cover(&review->origin.layers, path);
}

/* Git calls it a rename only if half the content matches, so the sizes must be close. */
static int add_candidate(struct search *search, const char *path, struct changes *moved)
{
    AUTO_CLOSE int parent = -1;
    struct version found = stat_path(search->root, path, &parent);
    if (!S_ISREG(found.mode) || found.size * 2 < search->smallest ||
        found.size > search->largest * 2 || search->bytes + found.size > CANDIDATE_BYTES_MAX ||
        contents_capture(&search->review->contents, parent, path_name(path), &found) < 0)
        return 0;
    search->bytes += found.size;
    return changes_add(moved, path, NULL, &found) ? 0 : -ENOMEM;
}

/* The scratch repository tracks nothing, so this lists every file that is not ignored. */
static int list_files(struct review *review, struct buf *paths, struct error *err)
{
    TRY(scratch_make_repository(&review->scratch, err));
    struct git git = review->scratch.git;
    git.work_tree = git.readable[1] = review->box->workspace;
    return git_call(&git, GIT_ARGUMENTS("ls-files", "-z", "--others", "--exclude-standard"), NULL,
                    paths, err);
}

int moved_find(struct review *review, int root, struct changes *moved, struct error *err)
{
    AUTO_CHANGES struct changes base = { 0 };
    struct search search = { review, root, &base, .smallest = UINT64_MAX };
    AUTO_BUF struct buf paths = { 0 };
    if (add_missing(&search, moved) < 0)
        return fail_memory(err);
    size_t most = moved->count + CANDIDATES_MAX;
    if (moved->count == 0)
        return 0;
    TRY(base_load_synced(review->box->fd, &base, err));
    TRY(list_files(review, &paths, err));
    for (const char *path = NULL; moved->count < most && (path = git_next_field(&paths, path));)
        if (is_new(&search, path) && add_candidate(&search, path, moved) < 0)
            return fail_memory(err);
    changes_sort(moved);
    return renames_find(review, moved, err);
}
