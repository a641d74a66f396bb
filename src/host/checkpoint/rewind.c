/* Puts a stopped box's files back to a checkpoint. It touches only what the checkpoint that it
 * takes first has held, so a second rewind takes it back. */
#include "host/checkpoint/checkpoint.h"
#include "host/checkpoint/pending.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

struct rewind {
    struct draft draft;
    struct changes steps;
    int list;
    bool keeps_git;
    char *last_git; /* the last .git whose folders were seen to */
};

static void rewind_close(struct rewind *self)
{
    draft_close(&self->draft);
    changes_free(&self->steps);
    close_fd(&self->list);
    free(self->last_git);
}

/* The length of PATH up to the slash after its first .git, or 0 if it lies in none. */
static size_t git_prefix(const char *path)
{
    const char *git = text_after(path, ".git/") ? path : strstr(path, "/.git/");
    return git ? (size_t)(strchr(git + 1, '/') + 1 - path) : 0;
}

/* Gives 1 if the step is in a repository that the checkpoint has too. Git needs that to have a
 * folder of refs, even an empty one, and a checkpoint holds no folders. */
static int enter_git(struct rewind *self, const struct change *step, struct error *err)
{
    int prefix = (int)git_prefix(step->path);
    AUTO_FREE char *head = text_format("%.*sHEAD", prefix, step->path);
    AUTO_FREE char *refs = text_format("%.*srefs", prefix, step->path);
    if (!head || !refs)
        return fail_memory(err);
    const struct change *of_head = changes_find(&self->steps, head);
    if (prefix == 0 || (of_head && !of_head->after.mode))
        return 0;
    if (!self->last_git || !text_equal(self->last_git, refs))
        TRY(pending_put(self->list, NULL, &(struct change){ refs, .after.mode = S_IFDIR | 0755 },
                        true, err));
    SWAP(self->last_git, refs);
    return 1;
}

/* Objects stay, because a work tree outside the workspace may need them. */
static bool removes_object(const struct change *step)
{
    const char *inner = step->path + git_prefix(step->path);
    return !step->after.mode && (text_after(inner, "objects/") || text_after(inner, "lfs/"));
}

static int add_step(struct rewind *self, const struct change *step, struct error *err)
{
    if (self->keeps_git && !path_is_plain(step->path))
        return 0;
    if (!version_is_held(&step->before) || !version_is_held(&step->after)) {
        say_of_path("left alone:", step->path, omission_text(OMITTED_UNHELD));
        return 0;
    }
    int in_git = enter_git(self, step, err);
    if (in_git < 0 || (in_git && removes_object(step)))
        return in_git < 0 ? in_git : 0;
    return pending_put(self->list, &self->draft.review.contents, step, true, err);
}

/* Gives the number of the checkpoint that it takes. */
static int plan(const struct state *state, const struct box *box, uint32_t number,
                struct error *err)
{
    AUTO(workspace_unlock) struct workspace_lock lock = WORKSPACE_LOCK_INIT;
    AUTO(rewind_close) struct rewind self = { DRAFT_INIT, .list = -1 };
    const struct checkpoints *all = &self.draft.all;
    const struct short_name label = numbered("before the rewind to ", number);
    /* No disk limit: what this checkpoint stores is what the rewind then removes. */
    const struct checkpoint_request request = { CHECKPOINT_ASKED, label.text, UINT64_MAX };
    TRY(workspace_lock(state, box, &lock, err));
    TRY(draft_begin(state, box, &request, &self.draft, err));
    int position = checkpoint_find(box, all, number, err);
    TRY(position < 0 ? position : draft_scan(&self.draft, err));
    if (checkpoints_compare(all, all->count - 1, (size_t)position, &self.steps) < 0)
        return fail_memory(err);
    self.keeps_git = number == 0 && all->lacks_first_git && self.draft.review.origin.lent_count > 0;
    if (self.keeps_git)
        say("box %s has no record of git's state at its start, so .git stays as it is", box->name);
    TRY(self.list = pending_open(box, err));
    for (EACH_CHANGE(step, &self.steps))
        TRY(add_step(&self, step, err));
    int taken = draft_keep(&self.draft, err);
    return taken < 0 ? taken : pending_commit(box, self.list, all->items[position].sync, err) ?: taken;
}

int checkpoint_restore(const struct state *state, struct box *box, uint32_t number,
                       struct error *err)
{
    TRY(pending_settle(box, err));
    AUTO_CLOSE int lock = edit_lock(box, true, err);
    TRY(lock < 0 ? lock : box->lock < 0 ? box_claim(box, err) : 0);
    int taken = plan(state, box, number, err);
    return taken < 0 ? taken : pending_perform(box, err) ?: taken;
}
