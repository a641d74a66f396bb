/* The repositories that a snapshot meets. */
#include "base/fd.h"
#include "base/path.h"
#include "base/say.h"
#include "base/text.h"
#include "workspace/commits.h"
#include "workspace/git_config.h"
#include "workspace/objects.h"
#include "workspace/snapshot.h"

#include <stdio.h>

struct lend_job {
    struct job job;
    const struct snapshot *snapshot;
    const struct work_tree *tree;
};

static int lend(struct job *job, struct error *err)
{
    const struct lend_job *lending = (struct lend_job *)job;
    const struct snapshot *snapshot = lending->snapshot;
    AUTO_FREE char *source = path_join(lending->tree->repository.common_dir, "objects");
    AUTO_FREE char *name = text_format(LENT_FOLDER "/%u", lending->tree->lent);
    if (!source || !name)
        return fail_memory(err);
    AUTO_CLOSE int lent = make_folders_beneath(snapshot->box->fd, name, 0755);
    if (lent < 0)
        return fail(err, lent, "cannot make a folder for git's objects: %m");
    AUTO_CLOSE int earlier = open_beneath(snapshot->earlier, name, O_PATH | O_DIRECTORY);
    return objects_lend(source, lent, earlier, err);
}

/* A .git file deep in the tree may have come in an archive, and could name any of the user's
 * repositories. Submodules and linked work trees lead into what the box is given anyway. */
static bool may_lend(const struct snapshot *snapshot, const struct work_tree *tree)
{
    const char *common = tree->repository.common_dir;
    size_t count = 0;
    bool is_near = tree->prefix == 0 || path_within(common, snapshot->box->workspace);
    for (const struct work_tree *other = snapshot->work_trees; other; other = other->next, count++)
        is_near |= !other->is_outer && path_within(common, other->repository.common_dir) != NULL;
    return is_near && count < REPOSITORIES_MAX;
}

static int note_top(struct origin *origin, const struct repository *repository)
{
    const char *format = git_config_value(&repository->config, "extensions.objectformat");
    const char *first = buf_text(&repository->refs);
    origin->is_repository = true;
    origin->uses_sha256 = format && text_equal(format, "sha256");
    if (text_after(first + git_id_length(first), " HEAD\n"))
        snprintf(origin->head, sizeof origin->head, "%.*s", (int)git_id_length(first), first);
    return repository_tips(repository, &origin->tips);
}

/* Takes TREE. Gives 1 if its objects have yet to be lent, and 0 if another work tree has them. */
static int enrol(struct snapshot *snapshot, struct work_tree *tree)
{
    const struct work_tree *twin = snapshot->work_trees;
    while (twin && (twin->is_outer ||
                    !text_equal(twin->repository.common_dir, tree->repository.common_dir)))
        twin = twin->next;
    tree->lent = twin ? twin->lent : snapshot->origin.lent_count++;
    tree->next = snapshot->work_trees;
    snapshot->work_trees = tree;
    if (tree->prefix == 0)
        TRY(note_top(&snapshot->origin, &tree->repository));
    TRY(repository_followed(&tree->repository, snapshot->box->workspace,
                            &snapshot->origin.followed));
    return !twin;
}

/* Gives 1 for a work tree that the box can have, and 0 for a folder that is to be a plain one. */
static int examine(struct snapshot *snapshot, const char *path, struct work_tree *tree,
                   struct error *err)
{
    AUTO_FREE char *folder = path_join(snapshot->box->workspace, path);
    int result = folder ? repository_find(folder, &tree->repository) : -ENOMEM;
    if (result < 0)
        return result == -ENOENT ? 0 : fail_memory(err);
    pthread_mutex_lock(&snapshot->lock);
    bool allowed = may_lend(snapshot, tree);
    pthread_mutex_unlock(&snapshot->lock);
    if (!allowed || repository_read(&tree->repository, err) == 0)
        return allowed;
    if (tree->prefix == 0)
        return fail_within(err, "cannot read the repository in %s", folder);
    say("the box gets %s without its repository: %s", path, err->text);
    return 0;
}

int snapshot_enter_work_tree(struct snapshot *snapshot, const char *path, int to,
                             struct work_tree **tree, struct error *err)
{
    AUTO_FREE struct lend_job *job = malloc(sizeof *job);
    AUTO_FREE struct work_tree *found = calloc(1, sizeof *found);
    if (!job || !found)
        return fail_memory(err);
    found->prefix = strlen(path) + (path[0] != '\0');
    found->hidden.limit = GIT_OUTPUT_MAX;
    int result = examine(snapshot, path, found, err);
    if (result <= 0) {
        repository_free(&found->repository);
        return result;
    }
    *tree = take_ptr(&found);
    pthread_mutex_lock(&snapshot->lock);
    result = enrol(snapshot, *tree);
    pthread_mutex_unlock(&snapshot->lock);
    if (result < 0)
        return fail_memory(err);
    /* The objects come after the refs and the index, so that they hold all that those name. */
    TRY(repository_furnish(&(*tree)->repository, snapshot->box, to, (*tree)->lent, err));
    *job = (struct lend_job){ { .run = lend }, snapshot, *tree };
    if (result == 1)
        pool_add(&snapshot->pool, &take_ptr(&job)->job);
    return 0;
}

/* Puts the rules of every folder above the workspace in the repository's own. */
static int gather_outer_rules(struct repository *repository, const char *inner)
{
    AUTO_BUF struct buf rules = { 0 };
    TRY(patterns_rebase(buf_text(&repository->excludes), inner, &rules));
    for (const char *rest = inner; rest; rest = strchr(rest, '/') ? strchr(rest, '/') + 1 : NULL) {
        AUTO_FREE char *path =
            text_format("%s/%.*s.gitignore", repository->work_tree, (int)(rest - inner), inner);
        AUTO_CLOSE int fd = path ? open_exactly(path, O_RDONLY | O_NONBLOCK) : -1;
        AUTO_BUF struct buf text = { 0 };
        if (fd >= 0 && fd_read_all(fd, &text) == 0)
            TRY(patterns_rebase(buf_text(&text), rest, &rules));
    }
    buf_reset(&repository->excludes);
    return buf_add_text(&repository->excludes, buf_text(&rules));
}

int snapshot_find_outer_tree(struct snapshot *snapshot, struct work_tree **tree, struct error *err)
{
    const char *workspace = snapshot->box->workspace;
    AUTO_FREE char *top = work_tree_around(workspace);
    AUTO(repository_free) struct repository repository = { 0 };
    if (!top)
        return fail_memory(err);
    const char *inner = path_within(workspace, top);
    if (!inner[0] || repository_find(top, &repository) < 0 || repository_read(&repository, err) < 0)
        return 0;
    repository_narrow(&repository, inner);
    if (repository.tracked_count == 0)
        return 0;
    if (gather_outer_rules(&repository, inner) < 0 ||
        repository_followed(&repository, workspace, &snapshot->origin.followed) < 0 ||
        !(*tree = malloc(sizeof **tree)))
        return fail_memory(err);
    **tree = (struct work_tree){ .repository = repository, .is_outer = true };
    repository = (struct repository){ 0 };
    snapshot->work_trees = *tree;
    return 0;
}

void snapshot_note_hidden(struct snapshot *snapshot, struct work_tree *tree, const char *path)
{
    if (!tree || tree->is_outer)
        return;
    const struct repository *repository = &tree->repository;
    const char *inner = path + tree->prefix;
    size_t end, at = repository_tracked_in(repository, inner, &end);
    pthread_mutex_lock(&snapshot->lock);
    if (repository_tracks(repository, inner))
        buf_add(&tree->hidden, inner, strlen(inner) + 1);
    for (; at < end; at++)
        buf_add(&tree->hidden, repository->tracked[at], strlen(repository->tracked[at]) + 1);
    pthread_mutex_unlock(&snapshot->lock);
}

/* The box has not run yet, so this .git holds only what Cordon put there. */
static int mark_hidden(const struct snapshot *snapshot, const struct work_tree *tree,
                       struct error *err)
{
    const struct box *box = snapshot->box;
    AUTO_FREE char *copy = box_path(snapshot->state, box, COPY_FOLDER);
    AUTO_FREE char *all_lent = box_path(snapshot->state, box, LENT_FOLDER);
    const char *path = path_within(tree->repository.work_tree, box->workspace);
    AUTO_FREE char *work_tree = copy ? path_join(copy, path) : NULL;
    AUTO_FREE char *git_dir = work_tree ? path_join(work_tree, ".git") : NULL;
    AUTO_FREE char *lent = all_lent ? text_format("%s/%u", all_lent, tree->lent) : NULL;
    if (!git_dir || !lent)
        return fail_memory(err);
    const struct git git = {
        .trust = GIT_CONFINED,
        .git_dir = git_dir,
        .work_tree = work_tree,
        .writable = work_tree,
        .alternates = { lent },
        .uid = box->uid,
    };
    return git_call(&git, GIT_ARGUMENTS("update-index", "--skip-worktree", "-z", "--stdin"),
                    &tree->hidden, NULL, err);
}

int snapshot_mark_hidden(const struct snapshot *snapshot, struct error *err)
{
    for (const struct work_tree *tree = snapshot->work_trees; tree; tree = tree->next)
        if (tree->hidden.len > 0 && mark_hidden(snapshot, tree, err) < 0)
            return fail_within(err, "cannot hide tracked files in %s", tree->repository.work_tree);
    return 0;
}
