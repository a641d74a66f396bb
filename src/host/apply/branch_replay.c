/* Makes the box's commits again, without the excluded paths and with filtered files as they are
 * stored, or signed. A commit that needs none of that, on parents that need none, keeps its id. */
#include "host/apply/branch.h"
#include "host/git/git_config.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

struct commit {
    const char *id;
    const char *parent; /* the first, or NULL */
    struct strlist *new_parents;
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
    TRY(git_call(
        &job->git,
        GIT_ARGUMENTS("read-tree", commit->parent ? commit->new_parents->items[0] : "--empty"),
        NULL, NULL, err));
    TRY(git_call(&job->git, GIT_ARGUMENTS(INDEX_UPDATE), &entries, NULL, err));
    return git_call_for_id(&job->git, GIT_ARGUMENTS("write-tree", "--missing-ok"), NULL, tree, err);
}

int branch_remake(const struct branch_job *job, const char *commit, const char *tree,
                  const struct strlist *parents, struct object_id *made, struct error *err)
{
    AUTO_BUF struct buf old = { 0 }, links = { 0 };
    AUTO_BUF struct buf new = { .limit = GIT_OUTPUT_MAX };
    TRY(git_call(&job->git, GIT_ARGUMENTS("cat-file", "commit", commit), NULL, &old, err));
    buf_printf(&links, "tree %s\n", tree);
    git_put_ids(&links, "parent ", parents);
    if (links.failed || git_relink_commit(&old, links.data, &new) < 0)
        return fail_memory(err);
    return git_call_for_id(&job->git, GIT_ARGUMENTS("hash-object", "-w", "-t", "commit", "--stdin"),
                           &new, made, err);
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
    TRY(write_tree(job, commit, &changes, &tree, err));
    return branch_remake(job, commit->id, tree.text, commit->new_parents, made, err);
}

/* LINE is the commit's id and its parents'. */
static void read_commit(char *line, const struct strmap *replayed, struct commit *commit)
{
    commit->id = strsep(&line, " ");
    for (const char *parent; (parent = strsep(&line, " "));) {
        const char *new_parent = strmap_get(replayed, parent);
        commit->is_changed |= new_parent != NULL;
        commit->parent = commit->parent ?: parent;
        strlist_add(commit->new_parents, new_parent ?: parent);
    }
}

static int replay_commits(struct branch_job *job, bool signs, struct error *err)
{
    AUTO_BUF struct buf range = { 0 }, lines = { 0 };
    AUTO_STRMAP struct strmap replayed = { 0 };
    TRY(branch_range(job, signs, &range, err));
    TRY(git_call(&job->git,
                 GIT_ARGUMENTS("rev-list", "--reverse", "--topo-order", "--parents", "--stdin"),
                 &range, &lines, err));
    size_t count = 0;
    for (char *rest = lines.data; rest && rest[0];) {
        AUTO_STRLIST struct strlist parents = { 0 };
        struct commit commit = { .new_parents = &parents };
        /* Signing may ask for a passphrase on the terminal. */
        if (!signs)
            progress("making commit %zu again", ++count);
        read_commit(strsep(&rest, "\n"), &replayed, &commit);
        /* The tip comes last. */
        TRY(parents.failed ? fail_memory(err)
            : signs        ? branch_sign(job, commit.id, &parents, &job->tip, err)
                           : replay_commit(job, &commit, &job->tip, err));
        if (!text_equal(job->tip.text, commit.id) &&
            strmap_set(&replayed, commit.id, job->tip.text) < 0)
            return fail_memory(err);
    }
    progress_end();
    return 0;
}

int branch_replay_signed(struct branch_job *job, struct error *err)
{
    int is_signed = branch_is_signed(job, err);
    return is_signed > 0 ? replay_commits(job, true, err) : is_signed;
}

int branch_commit(const struct branch_job *job, const char *tree, const struct strlist *parents,
                  const struct buf *message, struct object_id *made, struct error *err)
{
    const struct buf *config = &job->user.config;
    AUTO_STRLIST struct strlist words = { 0 };
    strlist_add(&words, "-c");
    strlist_addf(&words, "user.name=%s", git_config_value(config, "user.name") ?: "Cordon");
    strlist_add(&words, "-c");
    strlist_addf(&words, "user.email=%s",
                 git_config_value(config, "user.email") ?: "cordon@localhost");
    strlist_add(&words, "commit-tree");
    for (size_t i = 0; i < parents->count; i++)
        strlist_add_all(&words, (char *const[]){ "-p", parents->items[i], NULL });
    if (strlist_add(&words, tree) < 0 || parents->failed)
        return fail_memory(err);
    return git_call_for_id(&job->git, (const char *const *)words.items, message, made, err);
}

int branch_tree_of(const struct branch_job *job, const char *commit, struct object_id *tree,
                   struct error *err)
{
    AUTO_FREE char *revision = text_format("%s^{tree}", commit);
    return revision
               ? git_call_for_id(&job->git, GIT_ARGUMENTS("rev-parse", revision), NULL, tree, err)
               : fail_memory(err);
}

static int commit_the_rest(struct branch_job *job, const char *tree, const struct strlist *parents,
                           struct error *err)
{
    const struct review *review = job->review;
    AUTO_BUF struct buf message = { 0 };
    struct object_id reached;
    TRY(branch_tree_of(job, job->tip.text[0] ? job->tip.text : job->start.text, &reached, err));
    if (text_equal(tree, reached.text) && parents->count <= 1)
        return 0;
    job->adds_uncommitted = true;
    if (review->proposal.title)
        proposal_put_message(&review->proposal, &message);
    else
        buf_printf(&message, "Add the %swork of box %s\n",
                   job->options->squash ? "" : "uncommitted ", review->box->name);
    return branch_commit(job, tree, parents, &message, &job->tip, err);
}

int branch_replay(struct branch_job *job, const struct carried *carried,
                  const struct object_id *tree, struct error *err)
{
    AUTO_STRLIST struct strlist parents = { 0 };
    TRY(branch_filter_commits(job, &carried->own, err));
    if (needs_rewriting(job, &carried->own) || needs_rewriting(job, &carried->inherited))
        TRY(replay_commits(job, false, err));
    if (job->previous.text[0])
        TRY(branch_advance(job, &parents, err));
    else if (job->tip.text[0])
        strlist_add(&parents, job->tip.text);
    job->is_on_previous = job->previous.text[0];
    return commit_the_rest(job, tree->text, &parents, err);
}
