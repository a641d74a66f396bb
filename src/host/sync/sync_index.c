/* Gives the box's index the entries that differ between its old HEAD and its new one. The entries
 * of other paths stay, and with them what the box has staged. */
#include "host/checkpoint/pending.h"
#include "host/sync/sync.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define INDEX_COPY "index-of-box"

/* Gives the open copy. */
static int copy_git_file(const struct sync_repository *self, const struct version *version,
                         int git_dir, const char *name)
{
    unlinkat(git_dir, name, 0);
    AUTO_CLOSE int fd = create_beneath(git_dir, name, O_RDWR | O_EXCL, 0644);
    TRY(fd < 0 ? fd : contents_send(&self->sync->review->contents, version, fd));
    return take_fd(&fd);
}

/* A split index keeps most of its entries in another file. */
static int copy_shared_parts(const struct sync_repository *self, int git_dir)
{
    const struct changes *const lists[] = { &self->sync->draft.all.items[0].changes,
                                            &self->sync->own };
    const struct git_path shared = sync_git_path(self, "sharedindex.");
    for (size_t i = 0; i < COUNT(lists); i++) {
        for (EACH_CHANGE(at, lists[i])) {
            const char *rest = text_after(at->path, shared.text);
            const struct version *now =
                rest && !strchr(rest, '/') ? sync_in_box(self->sync, at->path) : NULL;
            if (!now || !now->mode)
                continue;
            AUTO_CLOSE int fd = copy_git_file(self, now, git_dir, path_name(at->path));
            TRY(fd);
        }
    }
    return 0;
}

static int copy_index(struct sync_repository *self)
{
    const struct version *index = sync_git_file(self, "index");
    if (!index->mode)
        return 0;
    AUTO_CLOSE int git_dir = open_exactly(self->work.git_dir, O_PATH | O_DIRECTORY);
    TRY(git_dir < 0 ? git_dir : copy_shared_parts(self, git_dir));
    AUTO_CLOSE int fd = copy_git_file(self, index, git_dir, INDEX_COPY);
    TRY(fd < 0 ? fd : pending_describe_file(fd, &self->index));
    self->index.mode = index->mode;
    return 0;
}

int sync_copy_index(void *repository, struct error *err)
{
    int result = copy_index(repository);
    return result < 0 ? fail(err, result, "cannot read the box's index: %m") : 0;
}

static int use_index_copy(struct sync_repository *self, struct error *err)
{
    TRY(task_finish(&self->index_copy, err));
    AUTO_CLOSE int git_dir = open_exactly(self->work.git_dir, O_PATH | O_DIRECTORY);
    if (self->index.mode && renameat(git_dir, INDEX_COPY, git_dir, "index") < 0)
        return fail(err, -errno, "cannot write in %s: %m", self->work.git_dir);
    return 0;
}

/* Plans to replace the box's index, which must still be as it was copied. It keeps its time, since
 * git distrusts the entries that are not older than the index. */
static int put_index(const struct sync_repository *self, struct error *err)
{
    struct git_path lock = sync_git_path(self, "index.lock"), path = sync_git_path(self, "index");
    /* A git that is at work in the box has this file, and the edits then wait for another try. */
    TRY(pending_put(self->sync->list, NULL, &(struct change){ lock.text }, true, err));
    AUTO_CLOSE int copy =
        open_beneath(self->sync->review->scratch.dir, COPY_FOLDER, O_PATH | O_DIRECTORY);
    AUTO_CLOSE int fd = copy < 0 ? copy : open_beneath(copy, path.text, O_RDONLY | O_NONBLOCK);
    struct edit edit = { path.text, self->index, .mtime = sync_git_file(self, "index")->mtime };
    return fd == -ENOENT ? 0 : pending_put_file(self->sync->list, &edit, fd, err);
}

/* True for a tracked file that the box does not have, because it is hidden or the user's checkout
 * is sparse. Its git must not report that as deleted. */
static bool is_left_out(const struct sync_repository *self, const char *path)
{
    const struct sync *sync = self->sync;
    AUTO_FREE char *whole = path_join(self->fresh->path, path);
    const struct change *step = whole ? changes_find(&sync->steps, whole) : NULL;
    return whole && !(step ? &step->after : sync_in_box(sync, whole))->mode &&
           (changes_find_above(&sync->fresh.withheld, whole) ||
            changes_find_above(&sync->fresh.absent, whole));
}

/* The diff compares submodules' pointers with the user's index, so they follow that. */
static int add_gitlinks(const struct sync *sync, struct changes *entries)
{
    AUTO_CHANGES struct changes moved = { 0 };
    const struct changes *old = &sync->review->origin.gitlinks, *fresh = &sync->fresh.gitlinks;
    for (EACH_CHANGE(at, fresh)) {
        const struct change *before = changes_find(old, at->path);
        if ((!before || !version_equal(&before->after, &at->after)) &&
            !changes_add_copy(&moved, at))
            return -ENOMEM;
    }
    for (EACH_CHANGE(at, old))
        if (!changes_find(fresh, at->path) && !changes_find(entries, at->path) &&
            !changes_add(&moved, at->path, NULL, &(struct version){ .size = at->after.size }))
            return -ENOMEM;
    return changes_overlay(entries, &moved);
}

/* Lists the files that a change of the user's sparse checkout takes from the box, or gives it. */
static void list_sparse(const struct sync_repository *self, struct buf *taken, struct buf *given)
{
    const struct sync *sync = self->sync;
    for (EACH_CHANGE(step, &sync->steps)) {
        const char *inner =
            self->fresh->path[0] ? path_within(step->path, self->fresh->path) : step->path;
        const struct changes *absent =
            step->after.mode ? &sync->review->origin.absent : &sync->fresh.absent;
        if (inner && !step->before.mode != !step->after.mode &&
            changes_find_above(absent, step->path))
            buf_add(step->after.mode ? given : taken, inner, strlen(inner) + 1);
    }
}

static int mark(const struct sync_repository *self, const char *option, const struct buf *paths,
                struct error *err)
{
    if (paths->len == 0 && !paths->failed)
        return 0;
    return git_call(&self->work.git, GIT_ARGUMENTS("update-index", option, "-z", "--stdin"), paths,
                    NULL, err);
}

int sync_index(struct sync_repository *self, const char *tip, struct error *err)
{
    AUTO_CHANGES struct changes entries = { 0 };
    AUTO_BUF struct buf lines = { .limit = GIT_OUTPUT_MAX }, skipped = { .limit = GIT_OUTPUT_MAX };
    if (!text_equal(self->head.text, tip))
        TRY(sync_compare(self, self->head.text, tip, &entries, err));
    if (!self->fresh->path[0] && self->sync->review->origin.knows_index &&
        add_gitlinks(self->sync, &entries) < 0)
        return fail_memory(err);
    AUTO_BUF struct buf taken = { .limit = GIT_OUTPUT_MAX }, given = { .limit = GIT_OUTPUT_MAX };
    list_sparse(self, &taken, &given);
    if (entries.count + taken.len + given.len == 0)
        return 0;
    for (EACH_CHANGE(at, &entries)) {
        git_put_index_entry(&lines, at->path, &at->after);
        if (at->after.mode && is_left_out(self, at->path))
            buf_add(&skipped, at->path, strlen(at->path) + 1);
    }
    TRY(use_index_copy(self, err));
    TRY(git_call(&self->work.git, GIT_ARGUMENTS(INDEX_UPDATE), &lines, NULL, err));
    TRY(mark(self, "--skip-worktree", &skipped, err));
    /* These fail if the box no longer tracks one of the files, and it then sees them as changed. */
    mark(self, "--skip-worktree", &taken, NULL);
    mark(self, "--no-skip-worktree", &given, NULL);
    self->sync->outcome->has_moved = true;
    return put_index(self, err);
}
