/* Gives the box its own repository for each work tree that the snapshot finds. */
#include "host/git/git_config.h"
#include "host/snapshot/objects.h"
#include "host/snapshot/snapshot.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#define REPOSITORIES_MAX 256

/* A .git file deep in the tree may have come in an archive, and could name any of the user's
 * repositories. Submodules and linked work trees point into repositories that the box gets. */
static bool may_give_repository(const struct snapshot *snapshot, const struct work_tree *tree)
{
    const char *common = tree->repository.common_dir;
    size_t count = 0;
    bool is_given = tree->prefix == 0 || path_within(common, snapshot->box->workspace);
    for (const struct work_tree *other = snapshot->work_trees; other; other = other->next, count++)
        is_given |= !other->is_outer && path_within(common, other->repository.common_dir) != NULL;
    return is_given && count < REPOSITORIES_MAX;
}

static int note_top(struct origin *origin, const struct repository *repository)
{
    const char *format = git_config_value(&repository->config, "extensions.objectformat");
    origin->is_repository = true;
    origin->uses_sha256 = format && text_equal(format, "sha256");
    text_copy(origin->head, sizeof origin->head, repository_head(repository).text);
    return repository_tips(repository, "", &origin->tips);
}

/* Takes ownership of TREE. Work trees of one repository share a folder of objects. */
static int add_work_tree(struct snapshot *snapshot, struct work_tree *tree)
{
    const struct work_tree *same = snapshot->work_trees;
    while (same && (same->is_outer ||
                    !text_equal(same->repository.common_dir, tree->repository.common_dir)))
        same = same->next;
    tree->lent_number = same ? same->lent_number : snapshot->origin.lent_count++;
    tree->folder = path_within(tree->repository.work_tree, snapshot->box->workspace);
    tree->next = snapshot->work_trees;
    snapshot->work_trees = tree;
    if (tree->prefix == 0)
        TRY(note_top(&snapshot->origin, &tree->repository));
    return repository_followed(&tree->repository, snapshot->box->workspace,
                               &snapshot->origin.followed);
}

/* Gives 1 if the box gets this repository, and 0 if it gets only the files. */
static int read_work_tree(struct snapshot *snapshot, const char *path, struct work_tree *tree,
                          struct error *err)
{
    AUTO_FREE char *folder = path_join(snapshot->box->workspace, path);
    int result = folder ? repository_find(folder, &tree->repository) : -ENOMEM;
    if (result < 0)
        return result == -ENOENT ? 0 : fail_memory(err);
    pthread_mutex_lock(&snapshot->lock);
    bool allowed = may_give_repository(snapshot, tree);
    pthread_mutex_unlock(&snapshot->lock);
    if (!allowed || repository_read(&tree->repository, err) == 0)
        return allowed;
    if (tree->prefix == 0)
        return err->code == -EPERM ? -EPERM
                                   : fail_within(err, "cannot read the repository in %s", folder);
    say("the box gets %s without its repository: %s", path, err->text);
    return 0;
}

/* This git may write in the box's copy, and has no time limit: the box has not run yet. */
static int open_box_git(const struct snapshot *snapshot, struct work_tree *tree, struct error *err)
{
    struct box_git *git = &tree->box_git;
    const struct origin_repository repository = { (char *)tree->folder, tree->lent_number };
    TRY(snapshot->later
            ? box_git_open_in(snapshot->later->folder, snapshot->box->uid, &repository, git, err)
            : box_git_open(snapshot->state, snapshot->box, &repository, git, err));
    git->git.work_tree = git->git.writable = git->work_tree;
    git->git.seconds = 0;
    return 0;
}

/* The index remembers both sides of resolved conflicts, and one side may have been a stash. Such
 * an index contains "REUC", the name of that extension. */
static int forget_resolved_conflicts(const struct box_git *git, struct error *err)
{
    AUTO_FREE char *path = path_join(git->git_dir, "index");
    AUTO_BUF struct buf index = { .limit = GIT_OUTPUT_MAX };
    int result = path ? file_read(AT_FDCWD, path, &index) : -ENOMEM;
    if (result == -ENOENT || (result == 0 && !memmem(buf_text(&index), index.len, "REUC", 4)))
        return 0;
    return git_call(&git->git, GIT_ARGUMENTS("update-index", "--clear-resolve-undo"), NULL, NULL,
                    err);
}

/* Such a repository keeps its own index, so nothing that is only staged is lent to it. */
static bool is_given_already(const struct snapshot *snapshot, const struct work_tree *tree)
{
    return snapshot->later && origin_repository_at(snapshot->later->origin, tree->folder);
}

static int add_objects(const struct snapshot *snapshot, const struct work_tree *tree,
                       struct error *err)
{
    AUTO_FREE char *name = text_format(LENT_FOLDER "/%u/pack", tree->lent_number);
    mode_t mask = umask(0);
    AUTO_CLOSE int packs = name ? make_folders_beneath(snapshot->box->fd, name, 0755) : -ENOMEM;
    umask(mask);
    if (packs < 0)
        return fail(err, packs, "cannot make a folder for git's objects: %m");
    bool with_staged = !is_given_already(snapshot, tree);
    if ((with_staged && forget_resolved_conflicts(&tree->box_git, err) < 0) ||
        objects_lend(snapshot->state, &tree->repository, &tree->box_git, with_staged, packs, err) <
            0)
        return fail_within(err, "cannot lend git's objects of %s", tree->repository.work_tree);
    return 0;
}

struct objects_job {
    struct job job;
    const struct snapshot *snapshot;
    const struct work_tree *tree;
};

static int run_objects_job(struct job *job, struct error *err)
{
    const struct objects_job *queued = (struct objects_job *)job;
    return add_objects(queued->snapshot, queued->tree, err);
}

int snapshot_queue_objects(struct snapshot *snapshot, const struct work_tree *tree,
                           struct error *err)
{
    if (tree->is_outer || !is_given_already(snapshot, tree))
        return 0;
    struct objects_job *job = malloc(sizeof *job);
    if (!job)
        return fail_memory(err);
    *job = (struct objects_job){ { .run = run_objects_job }, snapshot, tree };
    pool_add(&snapshot->pool, &job->job);
    pool_grow(&snapshot->pool);
    return 0;
}

int snapshot_enter_work_tree(struct snapshot *snapshot, const char *path, int to,
                             struct work_tree **tree, struct error *err)
{
    AUTO_FREE struct work_tree *found = calloc(1, sizeof *found);
    if (!found)
        return fail_memory(err);
    found->prefix = strlen(path) + (path[0] != '\0');
    found->hidden.limit = GIT_OUTPUT_MAX;
    int result = read_work_tree(snapshot, path, found, err);
    if (result <= 0) {
        repository_free(&found->repository);
        return result;
    }
    *tree = take_ptr(&found);
    pthread_mutex_lock(&snapshot->lock);
    result = add_work_tree(snapshot, *tree);
    pthread_mutex_unlock(&snapshot->lock);
    if (result < 0)
        return fail_memory(err);
    TRY(box_repository_create(&(*tree)->repository, snapshot->box, to, (*tree)->lent_number, err));
    return open_box_git(snapshot, *tree, err);
}

/* Adds the .gitignore of each folder above the workspace to the repository's `excludes`. */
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
    if (!inner[0] || repository_find(top, &repository) < 0)
        return 0;
    if (repository_read(&repository, err) < 0) {
        say("the box goes without git's ignore rules: %s", err->text);
        return 0;
    }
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

int snapshot_note_withheld(struct snapshot *snapshot, struct work_tree *tree, const char *path)
{
    if (!path[0])
        return 0;
    pthread_mutex_lock(&snapshot->lock);
    bool is_noted = changes_add(&snapshot->origin.withheld, path, NULL, NULL);
    if (tree && !tree->is_outer) {
        const struct repository *repository = &tree->repository;
        const char *inner = path + tree->prefix;
        if (repository_tracks(repository, inner))
            buf_add(&tree->hidden, inner, strlen(inner) + 1);
        for (size_t end, at = repository_tracked_in(repository, inner, &end); at < end; at++)
            buf_add(&tree->hidden, repository->tracked[at], strlen(repository->tracked[at]) + 1);
    }
    pthread_mutex_unlock(&snapshot->lock);
    return is_noted ? 0 : -ENOMEM;
}

/* So that the box's git does not report the hidden files as deleted. */
static int mark_hidden(const struct work_tree *tree, struct error *err)
{
    if (git_call(&tree->box_git.git,
                 GIT_ARGUMENTS("update-index", "--skip-worktree", "-z", "--stdin"), &tree->hidden,
                 NULL, err) < 0)
        return fail_within(err, "cannot hide tracked files in %s", tree->repository.work_tree);
    return 0;
}

/* Notes PATH, or the outermost of its folders that the workspace lacks, since a sparse checkout may
 * leave out a million files. */
static int note_absent(struct snapshot *snapshot, char *path)
{
    struct changes *absent = &snapshot->origin.absent;
    if (changes_find_above(&snapshot->origin.withheld, path) ||
        (absent->count > 0 && path_within(path, absent->items[absent->count - 1].path)))
        return 0;
    for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        if (faccessat(snapshot->root, path, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
            break;
    }
    return changes_add(absent, path, NULL, NULL) ? 0 : -ENOMEM;
}

static int note_index(struct snapshot *snapshot, const struct work_tree *tree)
{
    const struct repository *repository = &tree->repository;
    for (const char *field = NULL; (field = git_next_field(&repository->index, field));) {
        struct change entry;
        if (text_after(field, "H 100") || !git_parse_index_entry(field, &entry))
            continue;
        AUTO_FREE char *path = path_join(tree->folder, entry.path);
        if (path && !path_is_plain(path))
            continue;
        if (!path || (entry.after.mode == MODE_GITLINK && tree->prefix == 0 &&
                      !changes_add(&snapshot->origin.gitlinks, path, NULL, &entry.after)))
            return -ENOMEM;
        if (entry.flags & INDEX_MAY_BE_ABSENT)
            TRY(note_absent(snapshot, path));
    }
    return 0;
}

static int note_repository(struct origin *origin, const struct work_tree *tree)
{
    const struct repository *repository = &tree->repository;
    TRY(origin_add_repository(origin, tree->folder, tree->lent_number,
                              repository_head(repository).text));
    struct origin_repository *noted = &origin->repositories[origin->repository_count - 1];
    for (const char *line = buf_text(&repository->refs); *line; line = git_next_line(line))
        if (text_after(line + git_id_length(line), " refs/"))
            strlist_addf(&noted->refs, "%.*s", (int)strcspn(line, "\n"), line);
    strlist_sort(&noted->refs);
    AUTO_BUF struct buf head = { 0 };
    AUTO_FREE char *path = path_join(tree->box_git.git_dir, "HEAD");
    TRY(path ? file_read(AT_FDCWD, path, &head) : -ENOMEM);
    noted->branch = git_branch_in(&head);
    return noted->branch ? noted->refs.failed : -ENOMEM;
}

int snapshot_finish_work_trees(struct snapshot *snapshot, struct error *err)
{
    struct origin *origin = &snapshot->origin;
    changes_sort_distinct(&origin->withheld);
    for (struct work_tree *tree = snapshot->work_trees; tree; tree = tree->next) {
        if (tree->is_outer)
            continue;
        TRY(snapshot_unstage_secrets(tree, err));
        TRY(is_given_already(snapshot, tree) ? 0 : add_objects(snapshot, tree, err));
        if (tree->hidden.len > 0)
            TRY(mark_hidden(tree, err));
        TRY(snapshot_replace_filters(snapshot, tree, err));
        if (note_index(snapshot, tree) < 0 || note_repository(origin, tree) < 0)
            return fail_memory(err);
    }
    changes_sort_distinct(&origin->absent);
    changes_sort_distinct(&origin->gitlinks);
    origin->knows_index = true;
    return 0;
}
