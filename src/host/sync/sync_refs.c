/* Moves the refs and HEAD of one of the box's repositories as the user has moved theirs. */
#include "host/git/repository.h"
#include "host/sync/sync.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define PACKED_REFS "packed-refs"

static int list_refs(const struct strlist *lines, struct changes *refs)
{
    for (size_t i = 0; i < lines->count; i++)
        TRY(git_parse_ref(lines->items[i], refs));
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
    if (!sync_git_file(self, "HEAD")->mode)
        return fail(err, -ENOENT, "it has been removed");
    if (self->sync->review->scan.special > 0 ||
        (!self->old->path[0] && self->sync->review->scan.git_use == GIT_TAMPERED))
        return fail(err, -EBADMSG, "it holds links or special files");
    TRY(git_capture(&self->box_git.git, GIT_ARGUMENTS("show-ref", "--head"), -1, 1, &lines, err));
    TRY(sync_git_load(self, "HEAD", &head, err));
    for (const char *line = buf_text(&lines); *line; line = git_next_line(line))
        if (git_parse_ref(line, &refs->box) < 0)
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
    return sync_git_put_text(self, name, line, err);
}

static int unpack_removed(const struct sync_repository *self, struct refs *refs, struct error *err)
{
    AUTO_BUF struct buf old = { .limit = GIT_OUTPUT_MAX }, new = { .limit = GIT_OUTPUT_MAX };
    TRY(refs->removed.count > 0 ? sync_git_load(self, PACKED_REFS, &old, err) : 0);
    changes_sort(&refs->removed);
    if (git_drop_packed_refs(buf_text(&old), &refs->removed, &new) < 0)
        return fail_memory(err);
    return old.len ? sync_git_put_text(self, PACKED_REFS, buf_text(&new), err) : 0;
}

/* Git cannot have both a ref and a folder of refs by one name. */
static bool is_in_the_way(const struct sync_repository *self, const struct refs *refs,
                          const char *name)
{
    for (EACH_CHANGE(at, &refs->box))
        if (!text_equal(at->path, name) &&
            (path_within(at->path, name) || path_within(name, at->path)) &&
            !(changes_find(&refs->old, at->path) && is_users(self, refs, at->path)))
            return true;
    return false;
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
            (text_equal(at->path, refs->branch) || (has_moved && is_users(self, refs, at->path) &&
                                                    (old || !is_in_the_way(self, refs, at->path)))))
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
        if (sync_git_file(self, signs[i])->mode &&
            changes_find(&self->sync->own, sync_git_path(self, signs[i]).text))
            return fail(err, -EBUSY,
                        "git is in the middle of a merge, rebase or the like in box %s; finish or "
                        "abort that there first",
                        name);
        TRY(sync_git_put_text(self, signs[i], NULL, err));
    }
    return 0;
}

/* True if the box has only checked out another of the user's branches, and made no commit there. */
static bool is_only_looking(const struct sync_repository *self, const struct refs *refs)
{
    const struct change *old = changes_find(&refs->old, refs->branch);
    return !self->follows && old && text_equal(version_id(&old->after).text, self->head.text) &&
           !text_equal(self->head.text, self->old->head) &&
           !text_equal(refs->branch, self->fresh->branch) &&
           !strlist_has(&self->sync->review->history.heads, self->head.text);
}

static int move_head(struct sync_repository *self, struct refs *refs, struct error *err)
{
    const char *wanted = self->fresh->branch;
    bool switches =
        self->follows &&
        (!wanted[0] || (is_users(self, refs, wanted) && !is_in_the_way(self, refs, wanted)));
    const char *branch = switches ? wanted : refs->branch;
    struct object_id tip = self->head;
    if (self->fresh->head[0] && !text_equal(self->fresh->head, self->old->head) &&
        !is_only_looking(self, refs))
        TRY(sync_commits(self, &tip, err));
    TRY(sync_index(self, tip.text, err));
    if (!text_equal(tip.text, self->head.text)) {
        AUTO_FREE char *line = text_format("%s\n", self->head.text);
        TRY(end_operations(self, err));
        TRY(!line                ? fail_memory(err)
            : self->head.text[0] ? sync_git_put_text(self, "ORIG_HEAD", line, err)
                                 : 0);
    }
    TRY(follow_refs(self, refs, branch, err));
    TRY(branch[0] && tip.text[0] ? put_ref(self, refs, branch, tip.text, err) : 0);
    AUTO_FREE char *head = text_format("%s%s\n", branch[0] ? "ref: " : tip.text, branch);
    return head ? sync_git_put_text(self, "HEAD", head, err) : fail_memory(err);
}

int sync_refs(struct sync_repository *self, struct error *err)
{
    AUTO(refs_free) struct refs refs = { 0 };
    if (read_refs(self, &refs, err) == 0)
        return move_head(self, &refs, err) ?: 1;
    if (error_is_shortage(err->code))
        return error_code(err->code);
    say_of_path("only the files are synced, because git cannot use", sync_git_path(self, "").text,
                err->text);
    return 0;
}
