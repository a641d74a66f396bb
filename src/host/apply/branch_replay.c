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
    struct buf *parent_lines; /* as its new header has them */
    bool is_changed;
};

/* Sets ARRIVING to what a commit's change must become. False if it is left out. */
static bool adapt(const struct branching *branching, const struct change *change,
                  struct version *arriving)
{
    const char *stored = branching_stored_as(branching, change->path, &change->after);
    *arriving = change->after;
    if (stored && S_ISREG(arriving->mode))
        version_set_id(arriving, stored);
    return !paths_cover(&branching->excluded, change->path);
}

static bool any_needs_adapting(const struct branching *branching, const struct changes *changes)
{
    struct version arriving;
    for (EACH_CHANGE(at, changes))
        if (!adapt(branching, at, &arriving) || !version_equal(&arriving, &at->after))
            return true;
    return false;
}

static int write_tree(const struct branching *branching, const struct commit *commit,
                      const struct changes *changes, struct object_id *tree, struct error *err)
{
    AUTO_BUF struct buf entries = { .limit = GIT_OUTPUT_MAX };
    struct version arriving;
    for (EACH_CHANGE(at, changes))
        if (adapt(branching, at, &arriving))
            git_put_index_entry(&entries, at->path, &arriving);
    TRY(git_call(&branching->git, GIT_ARGUMENTS("read-tree", commit->new_parent ?: "--empty"), NULL,
                 NULL, err));
    TRY(git_call(&branching->git, GIT_ARGUMENTS("update-index", "-z", "--index-info"), &entries,
                 NULL, err));
    return branching_id(branching, GIT_ARGUMENTS("write-tree", "--missing-ok"), NULL, tree, err);
}

static int replay_commit(const struct branching *branching, const struct commit *commit,
                         struct object_id *made, struct error *err)
{
    AUTO_CHANGES struct changes changes = { 0 };
    TRY(branching_compare(
        branching,
        GIT_ARGUMENTS(COMPARE_TREES, "--no-commit-id", commit->parent ?: "--root", commit->id),
        NULL, &changes, err));
    *made = object_id_in(commit->id);
    if (!commit->is_changed && !any_needs_adapting(branching, &changes))
        return 0;
    struct object_id tree;
    AUTO_BUF struct buf old = { 0 };
    AUTO_BUF struct buf new = { .limit = GIT_OUTPUT_MAX };
    TRY(write_tree(branching, commit, &changes, &tree, err));
    TRY(git_call(&branching->git, GIT_ARGUMENTS("cat-file", "commit", commit->id), NULL, &old,
                 err));
    AUTO_FREE char *links = text_format("tree %s\n%s", tree.text, buf_text(commit->parent_lines));
    if (!links || commit->parent_lines->failed || git_relink_commit(&old, links, &new) < 0)
        return fail_memory(err);
    return branching_id(branching, GIT_ARGUMENTS("hash-object", "-w", "-t", "commit", "--stdin"),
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

static int replay_commits(struct branching *branching, struct error *err)
{
    AUTO_BUF struct buf range = { 0 }, lines = { 0 };
    AUTO_STRMAP struct strmap replayed = { 0 };
    TRY(branching_range(branching, false, &range, err));
    TRY(git_call(&branching->git,
                 GIT_ARGUMENTS("rev-list", "--reverse", "--topo-order", "--parents", "--stdin"),
                 &range, &lines, err));
    size_t count = 0;
    for (char *rest = lines.data; rest && rest[0];) {
        AUTO_BUF struct buf parent_lines = { 0 };
        struct commit commit = { .parent_lines = &parent_lines };
        progress("making commit %zu again", ++count);
        read_commit(strsep(&rest, "\n"), &replayed, &commit);
        /* The tip comes last. */
        TRY(replay_commit(branching, &commit, &branching->tip, err));
        if (!text_equal(branching->tip.text, commit.id) &&
            strmap_set(&replayed, commit.id, branching->tip.text) < 0)
            return fail_memory(err);
    }
    progress_end();
    return 0;
}

static int commit_tree(struct branching *branching, const char *tree, struct error *err)
{
    const struct buf *config = &branching->user.config;
    const struct object_id parent = branching->tip;
    AUTO_FREE char *name =
        text_format("user.name=%s", git_config_value(config, "user.name") ?: "Cordon");
    AUTO_FREE char *email =
        text_format("user.email=%s", git_config_value(config, "user.email") ?: "cordon@localhost");
    AUTO_FREE char *message =
        text_format("Add the %swork of box %s", branching->options->squash ? "" : "uncommitted ",
                    branching->review->box->name);
    if (!name || !email || !message)
        return fail_memory(err);
    /* With no parent, the arguments end early. */
    return branching_id(branching,
                        GIT_ARGUMENTS("-c", name, "-c", email, "commit-tree", "-m", message, tree,
                                      parent.text[0] ? "-p" : NULL, parent.text),
                        NULL, &branching->tip, err);
}

int branching_replay(struct branching *branching, const struct carried *carried,
                     const struct object_id *tree, struct error *err)
{
    TRY(branching_filter_commits(branching, &carried->own, err));
    if (any_needs_adapting(branching, &carried->own) ||
        any_needs_adapting(branching, &carried->inherited))
        TRY(replay_commits(branching, err));
    struct object_id reached;
    AUTO_FREE char *revision = text_format(
        "%s^{tree}", branching->tip.text[0] ? branching->tip.text : branching->start.text);
    if (!revision)
        return fail_memory(err);
    TRY(branching_id(branching, GIT_ARGUMENTS("rev-parse", revision), NULL, &reached, err));
    return text_equal(tree->text, reached.text) ? 0 : commit_tree(branching, tree->text, err);
}
