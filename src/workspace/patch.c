/* Patches and renames. The changed files become two commits in a scratch repository, which has no
 * settings and no attributes, and a confined git compares them. */
#include "base/fd.h"
#include "base/text.h"
#include "workspace/review.h"

#include <inttypes.h>

/* Where only renames are wanted, a larger file stands in by its hash. */
#define COMPARED_MAX (8 * MIB)

struct import {
    const struct review *review;
    const struct change *only;
    bool for_renames;
    int fd;
};

static bool is_wanted(const struct import *import, const struct change *change)
{
    if (change->obstacle)
        return false;
    if (import->for_renames)
        return !change->before.mode || !change->after.mode;
    return !import->only || change == import->only || change == import->only->partner;
}

static int put_file(const struct import *import, const char *path, const struct version *version)
{
    bool by_hash = import->for_renames && version->size > COMPARED_MAX;
    AUTO_BUF struct buf header = { 0 };
    buf_printf(&header, "M %06o inline ", version_git_mode(version));
    git_quote(&header, path);
    buf_printf(&header, "\ndata %" PRIu64 "\n", by_hash ? HASH_BYTES : version->size);
    if (by_hash)
        buf_add(&header, version->hash, HASH_BYTES);
    TRY(header.failed ?: fd_write_all(import->fd, header.data, header.len));
    return by_hash ? 0 : contents_send(&import->review->contents, version, import->fd);
}

static int put_commit(const struct import *import, bool is_after, struct error *err)
{
    const struct changes *changes = &import->review->survey.changes;
    if (dprintf(import->fd, "commit refs/%s\ncommitter - <> 0 +0000\ndata 0\n",
                is_after ? "after" : "before") < 0)
        return fail(err, -errno, "cannot write in %s: %m", import->review->scratch.path);
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        const struct version *version = is_after ? &change->after : &change->before;
        int result = version->mode && is_wanted(import, change)
                         ? put_file(import, change->path, version)
                         : 0;
        if (result < 0)
            return contents_failure(result, change->path, err);
    }
    return 0;
}

static int import_changes(struct review *review, struct import import, struct git *git,
                          struct error *err)
{
    TRY(scratch_git(&review->scratch, review->origin.uses_sha256, git, err));
    AUTO_CLOSE int stream = scratch_file(&review->scratch, "import", err);
    TRY(stream);
    unlinkat(review->scratch.dir, "import", 0);
    import.review = review;
    import.fd = stream;
    TRY(put_commit(&import, false, err));
    TRY(put_commit(&import, true, err));
    return git_pipe(
        git,
        GIT_ARGUMENTS("-c", "pack.compression=0", "fast-import", "--quiet", "--force", "--depth=0"),
        stream, -1, err);
}

int review_patch(struct review *review, enum patch_form form, const struct change *only,
                 struct error *err)
{
    AUTO_CLOSE int patch = scratch_file(&review->scratch, "patch", err);
    TRY(patch);
    if (review->survey.changes.count == 0)
        return take_fd(&patch);
    struct git git;
    TRY(import_changes(review, (struct import){ .only = only }, &git, err));
    TRY(git_pipe(&git,
                 GIT_ARGUMENTS("diff-tree", "-r", "-M", form == PATCH_STAT ? "--stat" : "--binary",
                               "refs/before", "refs/after"),
                 -1, patch, err));
    if (lseek(patch, 0, SEEK_SET) < 0)
        return fail(err, -errno, "cannot read the patch: %m");
    return take_fd(&patch);
}

static bool has_additions_and_deletions(const struct changes *changes)
{
    bool added = false, deleted = false;
    for (size_t i = 0; i < changes->count; i++) {
        added |= !changes->items[i].obstacle && !changes->items[i].before.mode;
        deleted |= !changes->items[i].obstacle && !changes->items[i].after.mode;
    }
    return added && deleted;
}

static void pair_up(struct changes *changes, const char *old_path, const char *new_path)
{
    struct change *old = old_path ? changes_find(changes, old_path) : NULL;
    struct change *new = new_path ? changes_find(changes, new_path) : NULL;
    if (old && new &&old != new && !old->after.mode && !new->before.mode && !old->partner &&
        !new->partner && !old->obstacle && !new->obstacle) {
        old->partner = new;
        new->partner = old;
    }
}

int review_find_renames(struct review *review, struct error *err)
{
    if (review->has_renames || !has_additions_and_deletions(&review->survey.changes))
        return 0;
    struct git git;
    AUTO_BUF struct buf output = { 0 };
    TRY(import_changes(review, (struct import){ .for_renames = true }, &git, err));
    TRY(git_call(&git,
                 GIT_ARGUMENTS("diff-tree", "-r", "-M", "-z", "--name-status", "--diff-filter=R",
                               "refs/before", "refs/after"),
                 NULL, &output, err));
    for (size_t at = 0; git_next_field(&output, &at);) {
        const char *old_path = git_next_field(&output, &at);
        pair_up(&review->survey.changes, old_path, git_next_field(&output, &at));
    }
    review->has_renames = true;
    return 0;
}
