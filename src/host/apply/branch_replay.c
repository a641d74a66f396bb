/* Makes the box's commits again, without the excluded paths and with filtered files as they are
 * stored. A commit that needs neither, on parents that need neither, keeps its id. */
#include "host/apply/branch.h"
#include "host/git/git_config.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

struct commit {
    const char *id;
    const char *parent; /* the first, or NULL */
    const char *new_parent;
    struct buf *parent_lines; /* for the rewritten commit's header */
    bool is_changed;
};

/* Sets REWRITTEN to what a commit's change must become. False if the change is excluded. */
static bool rewrite_change(const struct branch_job *job, const struct change *change,
                           struct version *rewritten)
{
    const char *stored = branch_stored_as(job, change->path, &change->after);
    *rewritten = change->after;
    if (stored && S_ISREG(rewritten->mode))
        version_set_id(rewritten, stored);
    return !paths_cover(&job->excluded, change->path);
}

static bool needs_rewriting(const struct branch_job *job, const struct changes *changes)
{
    struct version rewritten;
    for (EACH_CHANGE(at, changes))
        if (!rewrite_change(job, at, &rewritten) || !version_equal(&rewritten, &at->after))
            return true;
    return false;
}

static int write_tree(const struct branch_job *job, const struct commit *commit,
                      const struct changes *changes, struct object_id *tree, struct error *err)
{
    AUTO_BUF struct buf entries = { .limit = GIT_OUTPUT_MAX };
    struct version rewritten;
    for (EACH_CHANGE(at, changes))
        if (rewrite_change(job, at, &rewritten))
            git_put_index_entry(&entries, at->path, &rewritten);
    TRY(git_call(&job->git, GIT_ARGUMENTS("read-tree", commit->new_parent ?: "--empty"), NULL, NULL,
                 err));
    TRY(git_call(&job->git, GIT_ARGUMENTS(INDEX_UPDATE), &entries, NULL, err));
    return git_call_for_id(&job->git, GIT_ARGUMENTS("write-tree", "--missing-ok"), NULL, tree, err);
}

static int replay_commit(const struct branch_job *job, const struct commit *commit,
                         struct object_id *made, struct error *err)
{
    AUTO_CHANGES struct changes changes = { 0 };
    TRY(branch_compare(job, commit->parent ?: "--root", commit->id, &changes, err));
    *made = object_id_in(commit->id);
    if (!commit->is_changed && !needs_rewriting(job, &changes))
        return 0;
    struct object_id tree;
    AUTO_BUF struct buf old = { 0 };
    AUTO_BUF struct buf new = { .limit = GIT_OUTPUT_MAX };
    TRY(write_tree(job, commit, &changes, &tree, err));
    TRY(git_call(&job->git, GIT_ARGUMENTS("cat-file", "commit", commit->id), NULL, &old, err));
    AUTO_FREE char *links = text_format("tree %s\n%s", tree.text, buf_text(commit->parent_lines));
    if (!links || commit->parent_lines->failed || git_relink_commit(&old, links, &new) < 0)
        return fail_memory(err);
    return git_call_for_id(&job->git, GIT_ARGUMENTS("hash-object", "-w", "-t", "commit", "--stdin"),
                           &new, made, err);
}

/* LINE is the commit's id and its parents'. */
static void read_commit(char *line, const struct strmap *replayed, struct commit *commit)
{
    commit->id = strsep(&line, " ");
    for (const char *parent; (parent = strsep(&line, " "));) {
        const char *new_parent = strmap_get(replayed, parent);
        commit->is_changed |= new_parent != NULL;
        commit->parent = commit->parent ?: parent;
        commit->new_parent = commit->new_parent ?: new_parent ?: parent;
        buf_printf(commit->parent_lines, "parent %s\n", new_parent ?: parent);
    }
}

static int replay_commits(struct branch_job *job, struct error *err)
{
    AUTO_BUF struct buf range = { 0 }, lines = { 0 };
    AUTO_STRMAP struct strmap replayed = { 0 };
    TRY(branch_range(job, false, &range, err));
    TRY(git_call(&job->git,
                 GIT_ARGUMENTS("rev-list", "--reverse", "--topo-order", "--parents", "--stdin"),
                 &range, &lines, err));
    size_t count = 0;
    for (char *rest = lines.data; rest && rest[0];) {
        AUTO_BUF struct buf parent_lines = { 0 };
        struct commit commit = { .parent_lines = &parent_lines };
        progress("making commit %zu again", ++count);
        read_commit(strsep(&rest, "\n"), &replayed, &commit);
        /* The tip comes last. */
        TRY(replay_commit(job, &commit, &job->tip, err));
        if (!text_equal(job->tip.text, commit.id) &&
            strmap_set(&replayed, commit.id, job->tip.text) < 0)
            return fail_memory(err);
    }
    progress_end();
    return 0;
}

static int commit_tree(struct branch_job *job, const char *tree, struct error *err)
{
    const struct buf *config = &job->user.config;
    const struct object_id parent = job->tip;
    AUTO_FREE char *name =
        text_format("user.name=%s", git_config_value(config, "user.name") ?: "Cordon");
    AUTO_FREE char *email =
        text_format("user.email=%s", git_config_value(config, "user.email") ?: "cordon@localhost");
    AUTO_FREE char *message =
        text_format("Add the %swork of box %s", job->options->squash ? "" : "uncommitted ",
                    job->review->box->name);
    if (!name || !email || !message)
        return fail_memory(err);
    /* With no parent, the arguments end early. */
    return git_call_for_id(&job->git,
                           GIT_ARGUMENTS("-c", name, "-c", email, "commit-tree", "-m", message,
                                         tree, parent.text[0] ? "-p" : NULL, parent.text),
                           NULL, &job->tip, err);
}

int branch_replay(struct branch_job *job, const struct carried *carried,
                  const struct object_id *tree, struct error *err)
{
    TRY(branch_filter_commits(job, &carried->own, err));
    if (needs_rewriting(job, &carried->own) || needs_rewriting(job, &carried->inherited))
        TRY(replay_commits(job, err));
    struct object_id reached;
    AUTO_FREE char *revision =
        text_format("%s^{tree}", job->tip.text[0] ? job->tip.text : job->start.text);
    if (!revision)
        return fail_memory(err);
    TRY(git_call_for_id(&job->git, GIT_ARGUMENTS("rev-parse", revision), NULL, &reached, err));
    return text_equal(tree->text, reached.text) ? 0 : commit_tree(job, tree->text, err);
}
