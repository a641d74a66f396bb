/* Plans the edits to each .git of the box: new objects, refs, HEAD and the index. Git makes them in
 * the fresh snapshot's repository, and never writes in the box's. */
#include "host/checkpoint/pending.h"
#include "host/snapshot/objects.h"
#include "host/snapshot/snapshot.h"
#include "host/sync/sync.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#define PACKED_REFS "packed-refs"

static void repository_close(struct sync_repository *self)
{
    box_git_free(&self->box_git);
    box_git_free(&self->work);
}

struct git_path {
    char text[PATH_MAX];
};

/* The path in the workspace of NAME in the repository's .git. */
static struct git_path git_path(const struct sync_repository *self, const char *name)
{
    const char *folder = self->fresh->path;
    struct git_path path;
    snprintf(path.text, sizeof path.text, "%s%s.git/%s", folder, folder[0] ? "/" : "", name);
    return path;
}

static const struct version *in_box(const struct sync_repository *self, const char *name)
{
    return sync_in_box(self->sync, git_path(self, name).text);
}

static int load(const struct sync_repository *self, const char *name, struct buf *text,
                struct error *err)
{
    const struct version *version = in_box(self, name);
    int result = version->mode ? contents_load(&self->sync->review->contents, version, text) : 0;
    return result < 0 ? fail(err, result, "cannot read the box's .git/%s: %m", name) : 0;
}

/* Plans to give the box's file NAME this TEXT, or to remove it if that is NULL. */
static int put_text(const struct sync_repository *self, const char *name, const char *text,
                    struct error *err)
{
    struct contents *contents = &self->sync->review->contents;
    struct git_path path = git_path(self, name);
    struct change step = { path.text, *in_box(self, name), { text ? S_IFREG | 0644 : 0 } };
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
        struct git_path path = git_path(self, inner + (inner[0] == '/'));
        struct change step = { path.text, .after = at->after };
        /* The index alone is expected to be as it was, and keeps its time. */
        bool is_index = text_equal(name, "index");
        step.before = *sync_in_box(self->sync, path.text);
        step.after.mtime = step.before.mtime;
        if (!text_ends_with(inner, "objects/info/alternates"))
            TRY(pending_put(self->sync->list, &review->contents, &step, is_index, err));
    }
    return 0;
}

/* The same for NAME in the .git of the fresh snapshot. */
static int put_fresh(const struct sync_repository *self, const char *name, struct error *err)
{
    AUTO_FREE char *from = text_format(COPY_FOLDER "/%s", git_path(self, name).text);
    if (from && !name[0])
        from[strlen(from) - 1] = '\0';
    return from ? put_copy(self, from, name, err) : fail_memory(err);
}

/* Reads lines "ID NAME" into a list of names, with the ids as their `after` versions. */
static int add_ref(struct changes *refs, const char *line)
{
    struct version id = { MODE_GITLINK };
    const char *name = line + git_id_length(line) + 1;
    if (!version_set_id(&id, line) || name[-1] != ' ')
        return 0;
    AUTO_FREE char *own = strndup(name, strcspn(name, "\n"));
    return own && changes_add(refs, own, NULL, &id) ? 0 : -ENOMEM;
}

static int list_refs(const struct strlist *lines, struct changes *refs)
{
    for (size_t i = 0; i < lines->count; i++)
        TRY(add_ref(refs, lines->items[i]));
    changes_sort(refs);
    return 0;
}

struct refs {
    struct changes box, old, fresh;
    struct changes removed;
    char *branch; /* that the box has checked out, or "" */
};

static void refs_free(struct refs *refs)
{
    changes_free(&refs->box);
    changes_free(&refs->old);
    changes_free(&refs->fresh);
    changes_free(&refs->removed);
    free(refs->branch);
}

static int read_refs(struct sync_repository *self, struct refs *refs, struct error *err)
{
    AUTO_BUF struct buf lines = { 0 }, head = { 0 };
    if (self->sync->review->scan.special > 0 ||
        (!self->old->path[0] && self->sync->review->scan.git_use == GIT_TAMPERED))
        return fail(err, -EBADMSG, "it holds links or special files");
    TRY(git_capture(&self->box_git.git, GIT_ARGUMENTS("show-ref", "--head"), -1, 1, &lines, err));
    TRY(load(self, "HEAD", &head, err));
    for (const char *line = buf_text(&lines); *line; line = git_next_line(line))
        if (add_ref(&refs->box, line) < 0)
            return fail_memory(err);
    changes_sort(&refs->box);
    if (list_refs(&self->old->refs, &refs->old) < 0 ||
        list_refs(&self->fresh->refs, &refs->fresh) < 0 || !(refs->branch = git_branch_in(&head)))
        return fail_memory(err);
    if (refs->branch[0] && !(text_after(refs->branch, "refs/") && path_is_plain(refs->branch)))
        return fail(err, -EBADMSG, "its HEAD names no branch");
    const struct change *commit = changes_find(&refs->box, "HEAD");
    self->head = commit ? version_id(&commit->after) : (struct object_id){ 0 };
    self->follows = self->old->branch
                        ? text_equal(refs->branch, self->old->branch)
                        : !refs->branch[0] || changes_find(&refs->fresh, refs->branch);
    return 0;
}

/* True unless the box has put a commit of its own at the ref. */
static bool is_users(const struct sync_repository *self, const struct refs *refs, const char *name)
{
    const struct change *now = changes_find(&refs->box, name),
                        *old = changes_find(&refs->old, name);
    return !now || (old && version_equal(&now->after, &old->after)) ||
           strlist_has(&self->sync->review->origin.tips, version_id(&now->after).text);
}

/* A ref of its own file overrides packed-refs. A TARGET of NULL removes the ref. */
static int put_ref(const struct sync_repository *self, struct refs *refs, const char *name,
                   const char *target, struct error *err)
{
    const struct change *now = changes_find(&refs->box, name);
    if (target ? now && text_equal(version_id(&now->after).text, target) : !now)
        return 0;
    AUTO_FREE char *line = target ? text_format("%s\n", target) : NULL;
    if (target ? !line : !changes_add(&refs->removed, name, NULL, NULL))
        return fail_memory(err);
    return put_text(self, name, line, err);
}

/* A line that starts with "^" belongs to the ref before it. */
static int unpack_removed(const struct sync_repository *self, struct refs *refs, struct error *err)
{
    AUTO_BUF struct buf old = { .limit = GIT_OUTPUT_MAX }, new = { .limit = GIT_OUTPUT_MAX };
    TRY(refs->removed.count > 0 ? load(self, PACKED_REFS, &old, err) : 0);
    changes_sort(&refs->removed);
    bool is_removed = false;
    for (char *rest = old.data, *line; (line = strsep(&rest, "\n")) && line[0];) {
        if (line[0] != '^')
            is_removed = strchr(line, ' ') && changes_find(&refs->removed, strchr(line, ' ') + 1);
        if (!is_removed)
            buf_printf(&new, "%s\n", line);
    }
    return new.failed ? fail_memory(err)
           : old.len  ? put_text(self, PACKED_REFS, buf_text(&new), err)
                      : 0;
}

/* The refs that the user has moved follow, but for the box's BRANCH. So does the branch that the
 * box is leaving, since its own commits go along. */
static int follow_refs(const struct sync_repository *self, struct refs *refs, const char *branch,
                       struct error *err)
{
    for (EACH_CHANGE(at, &refs->fresh)) {
        const struct change *old = changes_find(&refs->old, at->path);
        bool has_moved = !old || !version_equal(&old->after, &at->after);
        if (!text_equal(at->path, branch) && !text_ends_with(at->path, "/HEAD") &&
            (text_equal(at->path, refs->branch) || (has_moved && is_users(self, refs, at->path))))
            TRY(put_ref(self, refs, at->path, version_id(&at->after).text, err));
    }
    for (EACH_CHANGE(at, &refs->old))
        if (!changes_find(&refs->fresh, at->path) && !text_equal(at->path, branch) &&
            (text_equal(at->path, refs->branch) || is_users(self, refs, at->path)))
            TRY(put_ref(self, refs, at->path, NULL, err));
    return unpack_removed(self, refs, err);
}

/* An operation that the box was only given, because the user was in the middle of it, is over. */
static int end_operations(const struct sync_repository *self, struct error *err)
{
    static const char *const signs[] = { UNFINISHED_HEADS, "rebase-merge/head-name",
                                         "rebase-apply/next" };
    const char *name = self->sync->review->box->name;
    for (size_t i = 0; i < COUNT(signs); i++) {
        if (in_box(self, signs[i])->mode &&
            changes_find(&self->sync->own, git_path(self, signs[i]).text))
            return fail(err, -EBUSY,
                        "git is in the middle of a merge, rebase or the like in box %s; finish or "
                        "abort that there first",
                        name);
        TRY(put_text(self, signs[i], NULL, err));
    }
    return 0;
}

static int copy_index_file(const struct sync_repository *self, int git_dir, const char *name)
{
    const struct version *version = in_box(self, name);
    unlinkat(git_dir, name, 0);
    AUTO_CLOSE int fd = version->mode ? create_beneath(git_dir, name, O_WRONLY | O_EXCL, 0644) : -1;
    return !version->mode ? 0
           : fd < 0       ? fd
                          : contents_send(&self->sync->review->contents, version, fd);
}

/* Puts the box's index, with the shared part of a split one, in place of the fresh snapshot's. */
static int copy_index(const struct sync_repository *self)
{
    const struct changes *const lists[] = { &self->sync->draft.all.items[0].changes,
                                            &self->sync->own };
    const struct git_path shared = git_path(self, "sharedindex.");
    AUTO_CLOSE int git_dir = open_exactly(self->work.git_dir, O_PATH | O_DIRECTORY);
    TRY(git_dir);
    for (size_t i = 0; i < COUNT(lists); i++)
        for (EACH_CHANGE(at, lists[i]))
            if (text_after(at->path, shared.text) && !strchr(at->path + strlen(shared.text), '/'))
                TRY(copy_index_file(self, git_dir, path_name(at->path)));
    return copy_index_file(self, git_dir, "index");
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

/* The entries of other paths stay, and with them what the box has staged. */
static int update_index(const struct sync_repository *self, const char *tip, struct error *err)
{
    AUTO_CHANGES struct changes entries = { 0 };
    AUTO_BUF struct buf lines = { .limit = GIT_OUTPUT_MAX }, skipped = { .limit = GIT_OUTPUT_MAX };
    if (!text_equal(self->head.text, tip))
        TRY(sync_compare(self, self->head.text, tip, &entries, err));
    if (!self->fresh->path[0] && self->sync->review->origin.knows_index &&
        add_gitlinks(self->sync, &entries) < 0)
        return fail_memory(err);
    if (entries.count == 0)
        return 0;
    for (EACH_CHANGE(at, &entries)) {
        git_put_index_entry(&lines, at->path, &at->after);
        if (at->after.mode && is_left_out(self, at->path))
            buf_add(&skipped, at->path, strlen(at->path) + 1);
    }
    int result = copy_index(self);
    if (result < 0)
        return fail(err, result, "cannot read the box's index: %m");
    TRY(git_call(&self->work.git, GIT_ARGUMENTS(INDEX_UPDATE), &lines, NULL, err));
    if (skipped.len > 0 || skipped.failed)
        TRY(git_call(&self->work.git,
                     GIT_ARGUMENTS("update-index", "--skip-worktree", "-z", "--stdin"), &skipped,
                     NULL, err));
    self->sync->outcome->has_moved = true;
    /* A git that is at work in the box has this file, and the edits then wait for another try. */
    struct git_path lock = git_path(self, "index.lock");
    TRY(pending_put(self->sync->list, NULL, &(struct change){ lock.text }, true, err));
    return put_fresh(self, "index", err);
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
    return put_fresh(self, "objects", err);
}

static int move_head(struct sync_repository *self, struct refs *refs, struct error *err)
{
    const char *wanted = self->fresh->branch;
    bool switches = self->follows && (!wanted[0] || is_users(self, refs, wanted));
    const char *branch = switches ? wanted : refs->branch;
    struct object_id tip = self->head;
    if (self->fresh->head[0] && !text_equal(self->fresh->head, self->old->head))
        TRY(sync_commits(self, &tip, err));
    TRY(update_index(self, tip.text, err));
    TRY(put_new_objects(self, err));
    if (!text_equal(tip.text, self->head.text)) {
        AUTO_FREE char *line = text_format("%s\n", self->head.text);
        TRY(end_operations(self, err));
        TRY(!line                ? fail_memory(err)
            : self->head.text[0] ? put_text(self, "ORIG_HEAD", line, err)
                                 : 0);
    }
    TRY(follow_refs(self, refs, branch, err));
    TRY(branch[0] && tip.text[0] ? put_ref(self, refs, branch, tip.text, err) : 0);
    AUTO_FREE char *head = text_format("%s%s\n", branch[0] ? "ref: " : tip.text, branch);
    return head ? put_text(self, "HEAD", head, err) : fail_memory(err);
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
    struct git_path refs = git_path(self, "refs");
    const struct change folder = { refs.text, .after.mode = S_IFDIR | 0755 };
    TRY(alternates ? put_text(self, "objects/info/alternates", alternates, err) : fail_memory(err));
    TRY(pending_put(self->sync->list, NULL, &folder, true, err));
    return put_fresh(self, "", err);
}

static int plan_repository(struct sync_repository *self, uint32_t lent, struct error *err)
{
    const struct review *review = self->sync->review;
    bool has_git = in_box(self, "HEAD")->mode;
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
    TRY(note_committed(self, err));
    AUTO(refs_free) struct refs refs = { 0 };
    struct error why = { .text = "it has been removed" };
    if (has_git && read_refs(self, &refs, &why) == 0)
        return put_fresh(self, "shallow", err) ?: put_fresh(self, "filtered", err) ?: move_head(self, &refs, err);
    say_of_path("only the files are synced, because git cannot use", git_path(self, "").text,
                why.text);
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
