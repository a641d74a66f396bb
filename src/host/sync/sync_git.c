/* Plans the edits to each .git of the box: new objects, and what sync_refs.c moves. Git makes them
 * in the fresh snapshot's repository, and never writes in the box's. */
#include "host/checkpoint/pending.h"
#include "host/snapshot/objects.h"
#include "host/snapshot/snapshot.h"
#include "host/sync/sync.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

static void repository_close(struct sync_repository *self)
{
    task_join(&self->index_copy);
    box_git_free(&self->box_git);
    box_git_free(&self->work);
}

struct git_path sync_git_path(const struct sync_repository *self, const char *name)
{
    const char *folder = self->fresh->path;
    struct git_path path;
    snprintf(path.text, sizeof path.text, "%s%s.git/%s", folder, folder[0] ? "/" : "", name);
    return path;
}

const struct version *sync_git_file(const struct sync_repository *self, const char *name)
{
    return sync_in_box(self->sync, sync_git_path(self, name).text);
}

int sync_git_load(const struct sync_repository *self, const char *name, struct buf *text,
                  struct error *err)
{
    const struct version *version = sync_git_file(self, name);
    int result = version->mode ? contents_load(&self->sync->review->contents, version, text) : 0;
    return result < 0 ? fail(err, result, "cannot read the box's .git/%s: %m", name) : 0;
}

int sync_git_put_text(const struct sync_repository *self, const char *name, const char *text,
                      struct error *err)
{
    struct contents *contents = &self->sync->review->contents;
    struct git_path path = sync_git_path(self, name);
    struct change step = { path.text, *sync_git_file(self, name), { text ? S_IFREG | 0644 : 0 } };
    if (text)
        content_hash(text, strlen(text), &step.after);
    if (version_equal(&step.before, &step.after))
        return 0;
    if (text && contents_keep(contents, text, &step.after) < 0)
        return fail(err, -errno, "cannot write in %s: %m", self->sync->review->scratch.path);
    self->sync->outcome->has_moved = true;
    return pending_put(self->sync->list, contents, &step, true, err);
}

/* Plans to copy what lies at FROM in the scratch folder, a file or a folder, to NAME in .git. */
static int put_copy(const struct sync_repository *self, const char *from, const char *name,
                    struct error *err)
{
    struct review *review = self->sync->review;
    AUTO_CHANGES struct changes files = { 0 };
    int result = tree_capture(review->scratch.dir, from, NULL, &review->contents, &files);
    if (result < 0 && result != -ENOENT)
        return fail(err, result, "cannot read %s in %s: %m", from, review->scratch.path);
    for (EACH_CHANGE(at, &files)) {
        AUTO_FREE char *inner = text_format("%s%s", name, at->path + strlen(from));
        if (!inner)
            return fail_memory(err);
        struct git_path path = sync_git_path(self, inner + (inner[0] == '/'));
        struct change step = { path.text, .after = at->after };
        step.after.mtime = sync_in_box(self->sync, path.text)->mtime;
        if (!text_ends_with(inner, "objects/info/alternates"))
            TRY(pending_put(self->sync->list, &review->contents, &step, false, err));
    }
    return 0;
}

int sync_git_put_fresh(const struct sync_repository *self, const char *name, struct error *err)
{
    AUTO_FREE char *from = text_format(COPY_FOLDER "/%s", sync_git_path(self, name).text);
    if (from && !name[0])
        from[strlen(from) - 1] = '\0';
    return from ? put_copy(self, from, name, err) : fail_memory(err);
}

static int put_new_objects(const struct sync_repository *self, struct error *err)
{
    static const char *const endings[] = { "pack", "idx", "rev" };
    for (size_t i = 0; self->copied.text[0] && i < COUNT(endings); i++) {
        AUTO_FREE char *path = text_format("%s/objects/pack/pack-%s.%s", self->work.git_dir,
                                           self->copied.text, endings[i]);
        if (path)
            unlink(path);
    }
    return sync_git_put_fresh(self, "objects", err);
}

static int note_committed(const struct sync_repository *self, struct error *err)
{
    struct sync *sync = self->sync;
    AUTO_CHANGES struct changes changed = { 0 };
    if (text_equal(self->old->head, self->fresh->head))
        return 0;
    sync->outcome->has_moved = true;
    if (sync->review->history.applied.count > 0 && self->fresh->head[0])
        TRY(sync_compare(self, self->old->head, self->fresh->head, &changed, err));
    for (EACH_CHANGE(at, &changed)) {
        AUTO_FREE char *whole = path_join(self->fresh->path, at->path);
        if (!whole || !changes_add(&sync->committed, whole, NULL, NULL))
            return fail_memory(err);
    }
    changes_sort(&sync->committed);
    return 0;
}

/* Copies the packs that the box has not been lent yet into its own .git. */
static int put_packs(const struct sync_repository *self, uint32_t lent, struct error *err)
{
    const struct review *review = self->sync->review;
    AUTO_STRLIST struct strlist names = { 0 };
    AUTO_FREE char *fresh = text_format(LENT_FOLDER "/%u/pack", self->fresh->lent);
    AUTO_CLOSE int packs = fresh ? open_beneath(review->scratch.dir, fresh, O_PATH) : -ENOMEM;
    if (packs < 0 || folder_list(packs, &names) < 0)
        return fail(err, -errno, "cannot list git's packs: %m");
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *from = path_join(fresh, names.items[i]);
        AUTO_FREE char *old = text_format(LENT_FOLDER "/%u/pack/%s", lent, names.items[i]);
        AUTO_FREE char *name = text_format("objects/pack/%s", names.items[i]);
        if (!from || !old || !name)
            return fail_memory(err);
        if (faccessat(review->box->fd, old, F_OK, 0) < 0)
            TRY(put_copy(self, from, name, err));
    }
    return 0;
}

/* A repository that is new in the user's tree, such as a submodule, arrives whole. */
static int add_repository(const struct sync_repository *self, uint32_t lent, struct error *err)
{
    const struct review *review = self->sync->review;
    if (self->sync->sends_packs || (review->box->lock < 0 && review->origin.lent_count == 0))
        return fail(err, -EBUSY,
                    "your project has a new repository, which box %s cannot be lent while it runs; "
                    "`cordon stop %s` first",
                    review->box->name, review->box->name);
    AUTO_FREE char *alternates = text_format(LENT_IN_BOX "/%u\n", lent);
    struct git_path refs = sync_git_path(self, "refs");
    const struct change folder = { refs.text, .after.mode = S_IFDIR | 0755 };
    TRY(alternates ? sync_git_put_text(self, "objects/info/alternates", alternates, err)
                   : fail_memory(err));
    TRY(pending_put(self->sync->list, NULL, &folder, true, err));
    return sync_git_put_fresh(self, "", err);
}

/* The box's git still has the user's old commit, so a later sync must start from that. */
static int keep_for_later(const struct sync_repository *self)
{
    struct origin *origin = &self->sync->fresh;
    struct origin_repository *fresh = &origin->repositories[self->fresh - origin->repositories];
    text_copy(fresh->head, sizeof fresh->head, self->old->head);
    strlist_free(&fresh->refs);
    free(fresh->branch);
    fresh->branch = self->old->branch ? strdup(self->old->branch) : NULL;
    if (!fresh->path[0]) {
        text_copy(origin->head, sizeof origin->head, self->old->head);
        changes_free(&origin->gitlinks);
        TRY(changes_append(&origin->gitlinks, &self->sync->review->origin.gitlinks));
    }
    return strlist_add_all(&fresh->refs, self->old->refs.items);
}

/* Gives the box both forms of the filtered files, and settings for the filters that are new. */
static int put_filters(const struct sync_repository *self, struct error *err)
{
    const struct strlist *filters = &self->sync->fresh.filters;
    AUTO_BUF struct buf config = { 0 };
    for (size_t i = 0; !self->fresh->path[0] && i < filters->count; i++) {
        if (strlist_has(&self->sync->review->origin.filters, filters->items[i]))
            continue;
        TRY(config.len == 0 ? sync_git_load(self, "config", &config, err) : 0);
        if (buf_add_text(&config, "\n") < 0 || filter_settings_put(filters->items[i], &config) < 0)
            return fail_memory(err);
    }
    TRY(config.len > 0 ? sync_git_put_text(self, "config", buf_text(&config), err) : 0);
    return sync_git_put_fresh(self, "filtered", err);
}

static int plan_repository(struct sync_repository *self, uint32_t lent, struct error *err)
{
    const struct review *review = self->sync->review;
    bool has_git = sync_git_file(self, "HEAD")->mode;
    if (self->sync->sends_packs && has_git && self->old)
        TRY(put_packs(self, lent, err));
    if (!self->old)
        return has_git ? 0 : add_repository(self, lent, err);
    TRY(box_git_open(review->state, review->box, self->old, &self->box_git, err));
    TRY(box_git_open_in(review->scratch.path, review->box->uid, self->fresh, &self->work, err));
    struct git *work = &self->work.git;
    work->work_tree = work->writable = self->work.work_tree;
    work->alternates[1] = self->box_git.lent;
    work->seconds = review->scratch.git.seconds;
    work->settings = &self->sync->git_settings;
    /* The user's index has done its job, and most git commands would spend time reading it. */
    AUTO_CLOSE int git_dir = open_exactly(self->work.git_dir, O_PATH | O_DIRECTORY);
    unlinkat(git_dir, "index", 0);
    self->index_copy = (struct task){ sync_copy_index, self };
    if (!text_equal(self->old->head, self->fresh->head))
        task_start(&self->index_copy);
    int is_usable = sync_refs(self, err);
    TRY(is_usable);
    if (!is_usable && has_git)
        return keep_for_later(self) < 0 ? fail_memory(err) : 0;
    TRY(note_committed(self, err));
    return !is_usable ? 0
                      : sync_git_put_fresh(self, "shallow", err) ?: put_filters(self, err) ?: put_new_objects(self, err);
}

/* The user has removed a repository in the workspace, and the box has no commit of its own there.
 */
static int remove_repository(struct sync *sync, const struct origin_repository *old,
                             struct error *err)
{
    const struct sync_repository self = { sync, old, old };
    const struct git_path git = sync_git_path(&self, ""),
                          objects = sync_git_path(&self, "objects/");
    AUTO_FREE char *users = text_format("%s/%s", sync->review->box->workspace, git.text);
    AUTO_CHANGES struct changes files = { 0 };
    if (!users || changes_continue(&files, &sync->draft.all.items[0].changes) < 0 ||
        changes_continue(&files, &sync->own) < 0)
        return fail_memory(err);
    for (EACH_CHANGE(at, &sync->own))
        if (text_after(at->path, objects.text) &&
            !text_after(at->path + strlen(objects.text), "info/"))
            return 0;
    if (!old->path[0] || access(users, F_OK) == 0 || errno != ENOENT)
        return 0;
    for (EACH_CHANGE(at, &files))
        if (text_after(at->path, git.text) && at->after.pack)
            TRY(pending_put(sync->list, &sync->review->contents,
                            &(struct change){ at->path, at->after }, true, err));
    return 0;
}

/* A new repository's folder of objects is numbered after all that the box has. */
static uint32_t lent_number(const struct sync *sync, const struct origin_repository *fresh)
{
    const struct origin *origin = &sync->review->origin;
    const struct origin_repository *old = origin_repository_at(origin, fresh->path);
    return old ? old->lent : origin->lent_count + fresh->lent;
}

int sync_plan_git(struct sync *sync, struct error *err)
{
    static const char *const settings[][2] = {
        { "core.splitIndex", "false" },
        { "index.sparse", "false" },
        { "sparse.expectFilesOutsideOfPatterns", "true" },
        { "core.fsync", "none" },
    };
    for (size_t i = 0; i < COUNT(settings); i++)
        if (strmap_set(&sync->git_settings, settings[i][0], settings[i][1]) < 0)
            return fail_memory(err);
    for (size_t i = 0; i < sync->fresh.repository_count; i++) {
        const struct origin_repository *fresh = &sync->fresh.repositories[i];
        AUTO(repository_close)
        struct sync_repository self = { sync,
                                        origin_repository_at(&sync->review->origin, fresh->path),
                                        fresh };
        TRY(plan_repository(&self, lent_number(sync, fresh), err));
    }
    const struct origin *old = &sync->review->origin;
    for (size_t i = 0; i < old->repository_count; i++)
        if (!origin_repository_at(&sync->fresh, old->repositories[i].path))
            TRY(remove_repository(sync, &old->repositories[i], err));
    return 0;
}

static int lend(const struct review *review, uint32_t fresh, uint32_t lent)
{
    AUTO_CLOSE int from =
        open_beneath(review->scratch.dir, numbered(LENT_FOLDER "/", fresh).text, O_PATH);
    mode_t mask = umask(0);
    AUTO_CLOSE int to =
        make_folders_beneath(review->box->fd, numbered(LENT_FOLDER "/", lent).text, 0755);
    int result = from < 0 ? from : to < 0 ? to : objects_share(from, to, ".");
    umask(mask);
    return result;
}

int sync_lend_packs(struct sync *sync, struct error *err)
{
    struct origin *fresh = &sync->fresh;
    fresh->lent_count = sync->review->origin.lent_count;
    for (size_t i = 0; i < fresh->repository_count; i++) {
        struct origin_repository *repository = &fresh->repositories[i];
        uint32_t lent = lent_number(sync, repository);
        int result = lend(sync->review, repository->lent, lent);
        if (result < 0)
            return fail(err, result, "cannot lend the box git's new objects: %m");
        repository->lent = lent;
        fresh->lent_count = lent < fresh->lent_count ? fresh->lent_count : lent + 1;
    }
    return 0;
}
