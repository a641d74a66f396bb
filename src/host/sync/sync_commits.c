/* Makes the box's own commits again on top of the user's new commit, as a rebase does. A merge
 * becomes a plain commit. A change that conflicts is left out of the commits, and so stays in the
 * box's files as uncommitted work: no commit gets conflict markers or takes back the user's edit.
 */
#include "host/apply/merge.h"
#include "host/sync/sync.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#define COMMITS_MAX 1000
#define MADE_REF "refs/cordon-sync"

struct rebase {
    struct sync_repository *repository;
    const struct git *git;
    struct changes users; /* from where the box's commits start to the user's commit */
    struct changes made;  /* the versions that the new commits have so far, at those paths */
    struct buf stream;    /* for git fast-import */
    size_t count;
    bool has_unsettled;
};

static void rebase_free(struct rebase *self)
{
    changes_free(&self->users);
    changes_free(&self->made);
    buf_free(&self->stream);
}

int sync_compare(const struct sync_repository *self, const char *from, const char *to,
                 struct changes *list, struct error *err)
{
    if (!from[0])
        return git_list_tree(&self->work.git, to, list, err);
    return git_list_changes(&self->work.git, GIT_ARGUMENTS(DIFF_TREE, from, to), NULL, list, err);
}

/* Only a git in the box's own repository reads its objects: a link there could lead anywhere. */
static int copy_commits(struct sync_repository *self, struct error *err)
{
    struct review *review = self->sync->review;
    AUTO_BUF struct buf revisions = { .limit = GIT_OUTPUT_MAX }, name = { 0 };
    AUTO_CLOSE int pack = scratch_file(&review->scratch, "box.pack", err);
    TRY(pack);
    buf_printf(&revisions, "%s\n", self->head.text);
    for (size_t i = 0; i < self->old->refs.count; i++)
        buf_printf(&revisions, "^%s\n", object_id_in(self->old->refs.items[i]).text);
    if (self->old->head[0])
        buf_printf(&revisions, "^%s\n", self->old->head);
    struct git git = self->box_git.git;
    git.seconds = review->scratch.git.seconds;
    TRY(git_call_to_file(&git,
                         GIT_ARGUMENTS("pack-objects", "--revs", "--stdout", "-q", "--window=0"),
                         &revisions, pack, err));
    TRY(git_capture(&self->work.git, GIT_ARGUMENTS("index-pack", "--stdin"), pack, 0, &name, err));
    self->copied = object_id_in(text_after(buf_text(&name), "pack\t") ?: "");
    return 0;
}

/* Lists a line "ID PARENT..." for each commit that is the box's own, oldest first. Above the user's
 * old commit all are, even those that `apply --branch` has put on one of the user's branches. */
static int list_own(const struct sync_repository *self, bool descends, struct buf *lines,
                    struct error *err)
{
    const struct origin *origin = &self->sync->review->origin;
    AUTO_BUF struct buf revisions = { .limit = GIT_OUTPUT_MAX };
    buf_printf(&revisions, "%s\n^%s\n", self->head.text, self->fresh->head);
    if (self->old->head[0])
        buf_printf(&revisions, "^%s\n", self->old->head);
    if (!descends && !self->old->path[0])
        git_put_ids(&revisions, "^", &origin->tips);
    TRY(git_call(&self->work.git,
                 GIT_ARGUMENTS("rev-list", "--first-parent", "--reverse", "--parents", "--stdin"),
                 &revisions, lines, err));
    size_t count = 0;
    for (const char *line = buf_text(lines); *line; line = git_next_line(line))
        count++;
    if (count > COMMITS_MAX)
        return fail(err, -E2BIG, "the box has more than the limit of %d commits of its own",
                    COMMITS_MAX);
    return 0;
}

static int load_blob(const struct rebase *self, const struct version *blob, struct version *file)
{
    AUTO_BUF struct buf bytes = { 0 };
    const struct object_id id = version_id(blob);
    *file = (struct version){ blob->mode };
    TRY(S_ISREG(blob->mode) ? 0 : -EINVAL);
    TRY(git_call(self->git, GIT_ARGUMENTS("cat-file", "blob", id.text), NULL, &bytes, NULL));
    content_hash(buf_text(&bytes), bytes.len, file);
    return contents_keep(&self->repository->sync->review->contents, buf_text(&bytes), file);
}

/* As merge_versions, for git's versions. */
static int merge_blobs(const struct rebase *self, const struct merge_inputs *blobs,
                       struct version *merged, struct error *err)
{
    struct review *review = self->repository->sync->review;
    *merged = *blobs->source;
    if (version_equal(blobs->target, blobs->base) || version_equal(blobs->target, blobs->source))
        return MERGE_CLEAN;
    struct version base, target, source, file;
    if (load_blob(self, blobs->base, &base) < 0 || load_blob(self, blobs->target, &target) < 0 ||
        load_blob(self, blobs->source, &source) < 0)
        return MERGE_CONFLICT;
    const struct merge_inputs files = { &base, &target, &source };
    int result = merge_versions(review, "", &files, false, &file, err);
    if (result != MERGE_CLEAN)
        return result;
    AUTO_BUF struct buf bytes = { .limit = GIT_OUTPUT_MAX };
    struct object_id id;
    if (contents_load(&review->contents, &file, &bytes) < 0)
        return fail_memory(err);
    TRY(git_call_for_id(self->git, GIT_ARGUMENTS("hash-object", "-w", "--no-filters", "--stdin"),
                        &bytes, &id, err));
    merged->mode = version_git_mode(&file);
    return version_set_id(merged, id.text) ? MERGE_CLEAN : MERGE_CONFLICT;
}

static void put_change(struct buf *out, const char *path, const struct version *version)
{
    if (version->mode)
        buf_printf(out, "M %06o %s ", version->mode, version_id(version).text);
    else
        buf_add_text(out, "D ");
    git_quote(out, path);
    buf_add_text(out, "\n");
}

/* True if the user took all that the box had done to the file, and has committed their version. */
static bool was_taken(const struct sync *sync, const char *path)
{
    const struct change *applied = changes_find(&sync->review->history.applied, path);
    return applied && version_equal(&applied->after, sync_in_box(sync, path));
}

/* The user's change to the file that is at WHOLE, a path in the workspace; or NULL. */
static const struct change *users_at(const struct rebase *self, const char *whole)
{
    const char *folder = self->repository->old->path;
    const char *inner = whole && folder[0] ? path_within(whole, folder) : whole;
    return inner ? changes_find(&self->users, inner) : NULL;
}

/* Gives 1 if the box has renamed a file that the user has edited, and CHANGE is to either name. */
static int replay_rename(const struct rebase *self, const struct change *change, const char *whole,
                         struct buf *out, struct error *err)
{
    const struct strmap *moved = &self->repository->sync->moved_by_box;
    const struct change *edited = users_at(self, strmap_get(moved, whole));
    struct version merged = change->after;
    if (change->after.mode ? !edited : !strlist_has(&moved->values, whole))
        return 0;
    int result =
        !change->after.mode
            ? MERGE_CLEAN
            : merge_blobs(self,
                          &(struct merge_inputs){ &edited->before, &change->after, &edited->after },
                          &merged, err);
    TRY(result);
    put_change(out, change->path, result == MERGE_CLEAN ? &merged : &edited->after);
    return 1;
}

/* Appends to OUT what CHANGE becomes. Gives 1 if it is left for the agent to resolve. */
static int replay_change(struct rebase *self, const struct change *change, struct buf *out,
                         struct error *err)
{
    const struct sync *sync = self->repository->sync;
    AUTO_FREE char *whole = path_join(self->repository->old->path, change->path);
    int is_rename = whole ? replay_rename(self, change, whole, out, err) : fail_memory(err);
    const struct change *old = changes_find(&self->users, change->path);
    if (!is_rename && !old)
        put_change(out, change->path, &change->after);
    if (is_rename || !old || was_taken(sync, whole))
        return is_rename < 0 ? is_rename : 0;
    const char *moved = old->after.mode ? NULL : strmap_get(&sync->moved, whole);
    const struct change *new = users_at(self, moved) ?: old;
    struct version merged;
    int result = merge_blobs(
        self, &(struct merge_inputs){ &old->before, &change->after, &new->after }, &merged, err);
    if (result != MERGE_CLEAN)
        return result < 0 ? result : changes_find(&sync->unsettled, moved ?: whole) != NULL;
    struct change *made = changes_find(&self->made, new->path);
    if (!version_equal(&made->after, &merged))
        put_change(out, new->path, &merged);
    made->after = merged;
    return 0;
}

static int put_header(struct rebase *self, const char *commit, struct error *err)
{
    AUTO_BUF struct buf old = { 0 };
    TRY(git_call(self->git, GIT_ARGUMENTS("cat-file", "commit", commit), NULL, &old, err));
    buf_add_text(&self->stream, "commit " MADE_REF "\n");
    git_put_import_header(buf_text(&old), &self->stream);
    if (self->count++ == 0)
        buf_printf(&self->stream, "from %s\n", self->repository->fresh->head);
    return 0;
}

static struct object_id parent_in(const char *line)
{
    const char *rest = line + git_id_length(line);
    return object_id_in(*rest == ' ' ? rest + 1 : "");
}

/* As git does, this drops a commit whose changes the user's commit has already. */
static int replay_commit(struct rebase *self, const char *line, struct error *err)
{
    const struct object_id commit = object_id_in(line), parent = parent_in(line);
    AUTO_CHANGES struct changes changes = { 0 };
    AUTO_BUF struct buf commands = { .limit = GIT_OUTPUT_MAX };
    TRY(sync_compare(self->repository, parent.text, commit.text, &changes, err));
    bool is_kept = changes.count == 0;
    /* Removals first, so that none takes away a folder that has replaced a file. */
    for (int writes = 0; writes < 2; writes++) {
        for (EACH_CHANGE(at, &changes)) {
            int waits =
                (at->after.mode != 0) == writes ? replay_change(self, at, &commands, err) : 0;
            TRY(waits);
            is_kept |= waits;
        }
    }
    self->has_unsettled |= is_kept;
    if (!is_kept && commands.len == 0 && !commands.failed)
        return 0;
    TRY(put_header(self, commit.text, err));
    return commands.failed || buf_add(&self->stream, commands.data, commands.len) < 0
               ? fail_memory(err)
               : 1;
}

static int rebase(struct sync_repository *repository, const char *lines, struct object_id *tip,
                  struct error *err)
{
    AUTO(rebase_free)
    struct rebase self = { repository, &repository->work.git, .stream.limit = GIT_OUTPUT_MAX };
    AUTO_CHANGES struct changes left = { 0 };
    const char *onto = repository->fresh->head;
    TRY(sync_compare(repository, parent_in(lines).text, onto, &self.users, err));
    if (changes_append(&self.made, &self.users) < 0)
        return fail_memory(err);
    for (const char *line = lines; *line; line = git_next_line(line)) {
        progress("making the box's commit %zu again", self.count + 1);
        TRY(replay_commit(&self, line, err));
    }
    progress_end();
    if (self.count == 0)
        return 0;
    struct object_id made;
    TRY(git_call(self.git,
                 GIT_ARGUMENTS("-c", "fastimport.unpackLimit=0", "fast-import", "--quiet",
                               "--date-format=raw-permissive"),
                 &self.stream, NULL, err));
    TRY(git_call_for_id(self.git, GIT_ARGUMENTS("rev-parse", MADE_REF), NULL, &made, err));
    /* After an apply that the user has committed, what is left of the commits may cancel out. */
    TRY(sync_compare(repository, onto, made.text, &left, err));
    if (left.count > 0 || self.has_unsettled) {
        *tip = made;
        repository->sync->outcome->commits += self.count;
    }
    return 0;
}

int sync_commits(struct sync_repository *self, struct object_id *tip, struct error *err)
{
    const char *old = self->old->head;
    *tip = object_id_in(self->fresh->head);
    if (!self->head.text[0] || text_equal(self->head.text, old))
        return 0;
    TRY(copy_commits(self, err));
    int is_apart =
        old[0] ? git_capture(&self->work.git,
                             GIT_ARGUMENTS("merge-base", "--is-ancestor", old, self->head.text), -1,
                             1, NULL, err)
               : 0;
    AUTO_BUF struct buf lines = { 0 };
    TRY(is_apart < 0 ? is_apart : list_own(self, !is_apart, &lines, err));
    if (lines.len == 0 ? is_apart && !self->follows
                       : text_equal(parent_in(lines.data).text, tip->text))
        *tip = self->head;
    else if (lines.len > 0)
        TRY(rebase(self, lines.data, tip, err));
    return 0;
}
