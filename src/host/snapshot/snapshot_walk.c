/* A snapshot's walk over the workspace. Each folder is one job in the thread pool. */
#include "host/diff/hazards.h"
#include "host/snapshot/layers.h"
#include "host/snapshot/snapshot.h"
#include "lib/base/copy.h"
#include "lib/base/fd.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <sys/param.h>

/* The state that everything in a folder inherits. */
struct walk_context {
    struct snapshot *snapshot;
    struct work_tree *tree; /* or NULL */
    const struct ignore_scope *scope;
    bool ignored;
    struct hiding_scope hiding;
    bool copied;    /* nothing inside becomes a layer: too small, for example, or in files.copy */
    bool has_moved; /* for a later snapshot: this folder or a parent was moved here since */
    int depth;
};

struct folder_job {
    struct job job;
    struct walk_context context;
    char path[];
};

struct folder {
    struct walk_context context;
    const char *path;
    int from;
    int to;
    struct changes found;
    struct changes first; /* for a later snapshot: a view of the first base's entries beneath it */
};

static void folder_close(struct folder *folder)
{
    close_fd(&folder->from);
    close_fd(&folder->to);
    changes_free(&folder->found);
}

static int copy_folder(struct job *job, struct error *err);

static int queue_folder(const struct walk_context *context, const char *path)
{
    struct folder_job *job = malloc(sizeof *job + strlen(path) + 1);
    if (!job)
        return -ENOMEM;
    job->job.run = copy_folder;
    job->context = *context;
    memcpy(job->path, path, strlen(path) + 1);
    pool_add(&context->snapshot->pool, &job->job);
    return 0;
}

/* A later snapshot copies few files, so it makes a folder only when one needs it. */
static int make_copy_folder(struct folder *folder)
{
    const struct snapshot *snapshot = folder->context.snapshot;
    if (folder->to >= 0)
        return 0;
    AUTO_FREE char *inner = path_join(folder->path, "any");
    TRY(inner ? make_owned_parents(snapshot->copy, inner, snapshot->box->uid) : -ENOMEM);
    folder->to = open_beneath(snapshot->copy, folder->path, O_PATH | O_DIRECTORY);
    return MIN(folder->to, 0);
}

static int hide(const struct walk_context *context, const char *path, bool is_link,
                struct error *err)
{
    struct snapshot *snapshot = context->snapshot;
    if (snapshot_note_hidden(snapshot, context->tree, path) < 0 ||
        (is_link && snapshot_note(snapshot, &snapshot->hidden_links, "", path) < 0))
        return fail_memory(err);
    return 0;
}

/* A file that has just gone, or that the user cannot read, is left out of the copy and the base.
 * EEXIST: a name that is replaced while its folder is being listed may be listed twice. */
static int skip_or_fail(const struct walk_context *context, const char *path, int code,
                        struct error *err)
{
    struct snapshot *snapshot = context->snapshot;
    if (code == -ENOENT || code == -ENOTDIR || code == -ELOOP || code == -EEXIST)
        return 0;
    if (code != -EACCES)
        return fail(err, code, "cannot copy %s/%s for the box: %m", snapshot->box->workspace, path);
    pthread_mutex_lock(&snapshot->lock);
    if (snapshot->unreadable++ == 0)
        snapshot->first_unreadable = strdup(path);
    pthread_mutex_unlock(&snapshot->lock);
    return snapshot_note_withheld(snapshot, context->tree, path) < 0 ? fail_memory(err) : 0;
}

static bool is_tracked(const struct walk_context *context, const char *path)
{
    const struct work_tree *tree = context->tree;
    return tree && repository_tracks(&tree->repository, path + tree->prefix);
}

static bool holds_tracked(const struct walk_context *context, const char *path)
{
    const struct work_tree *tree = context->tree;
    size_t end = 0;
    return tree && (repository_tracked_in(&tree->repository, path + tree->prefix, &end) < end ||
                    is_tracked(context, path));
}

/* Appends the .gitignore of DIR. Like git, skips a link or a file that cannot be read. */
static bool read_gitignore(int dir, struct buf *rules)
{
    AUTO_CLOSE int fd = open_beneath(dir, ".gitignore", O_RDONLY | O_NONBLOCK);
    AUTO_BUF struct buf own = { 0 };
    if (fd < 0 || fd_read_all(fd, &own) < 0)
        return false;
    buf_add_text(rules, text_without_mark(buf_text(&own)));
    return true;
}

/* Git may ignore everything in a folder but not the folder itself: by a rule for its contents, or
 * by the "*" in the .gitignore of a Python virtual environment. */
static bool has_only_ignored(const struct walk_context *context, int dir, const char *path)
{
    AUTO_BUF struct buf rules = { 0 };
    AUTO(patterns_free) struct patterns own = { 0 };
    if (!read_gitignore(dir, &rules))
        return scope_covers(context->scope, path);
    return patterns_parse(&own, buf_text(&rules)) == 0 && patterns_cover(&own, "");
}

/* Gives 1 if the folder became a layer. A folder with a .git or a files.copy path is copied. */
static int try_layer(const struct folder *parent, struct walk_context *inner, const char *path,
                     mode_t mode, struct error *err)
{
    struct snapshot *snapshot = parent->context.snapshot;
    AUTO_CLOSE int dir = open_beneath(parent->from, path_name(path), O_RDONLY | O_DIRECTORY);
    if (dir < 0 || !(inner->ignored || has_only_ignored(inner, dir, path)) ||
        patterns_name_within(&snapshot->not_layered, path) ||
        faccessat(dir, ".git", F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    inner->copied = true;
    AUTO_FREE char *whole = path_join(snapshot->box->workspace, path);
    if (!whole || !layer_suits(snapshot->box, dir, whole))
        return 0;
    pthread_mutex_lock(&snapshot->lock);
    size_t number = snapshot->origin.layers.count;
    int result = number < LAYERS_MAX ? strlist_add(&snapshot->origin.layers, path) : 0;
    pthread_mutex_unlock(&snapshot->lock);
    if (result < 0 || number == LAYERS_MAX)
        return result < 0 ? fail_memory(err) : 0;
    TRY(layer_create(snapshot->box, number, mode, err));
    return 1;
}

/* A .git that is a file or a link may lead to a folder in the workspace, under any name. */
static bool is_git_folder(const struct walk_context *context, const char *path)
{
    const struct work_tree *tree = context->tree;
    const char *own =
        tree ? path_within(tree->repository.common_dir, context->snapshot->box->workspace) : NULL;
    return own && text_equal(own, path);
}

static int visit_folder(const struct folder *parent, const char *path, struct error *err)
{
    struct walk_context inner = parent->context;
    struct snapshot *snapshot = inner.snapshot;
    if (is_git_folder(&inner, path))
        return 0;
    enum folder_verdict verdict = hiding_enter(&snapshot->hiding, &inner.hiding, path);
    if (verdict == FOLDER_HIDDEN || (verdict == FOLDER_SECRET && !holds_tracked(&inner, path)))
        return hide(&inner, path, false, err);
    const char *name = path_name(path);
    struct stat status;
    if (fstatat(parent->from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return skip_or_fail(&inner, path, -errno, err);
    mode_t mode = (status.st_mode & ACCESSPERMS) | S_IRWXU;
    if (!snapshot->later && (mkdirat(parent->to, name, mode) < 0 ||
                             chown_if_root(parent->to, name, snapshot->box->uid) < 0))
        return skip_or_fail(&inner, path, -errno, err);
    inner.depth++;
    /* Adding or removing a name sets both times of a folder, and moving it only its ctime. */
    const struct version times = version_of(&status);
    inner.has_moved |= snapshot_is_recent(snapshot, &status) && times.ctime != times.mtime;
    inner.ignored = inner.ignored || scope_ignores(inner.scope, path, true);
    inner.copied = inner.copied || patterns_cover(&snapshot->not_layered, path) ||
                   patterns_test(&snapshot->not_layered, path, true) == PATTERN_MATCHED;
    if (inner.tree && !inner.hiding.hidden && !inner.hiding.is_secret_folder && !inner.copied &&
        !holds_tracked(&inner, path)) {
        int layered = try_layer(parent, &inner, path, mode, err);
        if (layered != 0)
            return layered < 0 ? layered : 0;
    }
    return queue_folder(&inner, path) < 0 ? fail_memory(err) : 0;
}

/* If a hazard such as .envrc is a link, its target is a hazard too. */
static int note_link(struct snapshot *snapshot, const char *path)
{
    if (!hazard_of_path(path, true))
        return 0;
    AUTO_FREE char *whole = path_join(snapshot->box->workspace, path);
    pthread_mutex_lock(&snapshot->lock);
    int result =
        whole ? followed_add(&snapshot->origin.followed, snapshot->box->workspace, whole) : -ENOMEM;
    pthread_mutex_unlock(&snapshot->lock);
    return result;
}

static uint8_t flags_for(const struct walk_context *context, const char *path)
{
    bool is_ignored = !is_tracked(context, path) &&
                      (context->ignored || scope_ignores(context->scope, path, false));
    return is_ignored ? CHANGE_IGNORED : 0;
}

/* The target decides: a link named .env that points to a virtual environment is no secret. */
static bool leads_to_secret(const struct snapshot *snapshot, const struct credential *row,
                            const char *link)
{
    AUTO_FREE char *real = file_resolve(snapshot->box->workspace, link);
    const char *target = real ? path_within(real, snapshot->box->workspace) : NULL;
    AUTO_BUF struct buf unused = { 0 };
    struct stat status;
    if (real && stat(real, &status) == 0 && S_ISDIR(status.st_mode))
        return false;
    return target ? hiding_classify(row, snapshot->root, target, &unused) != SECRECY_NONE
                  : row->test == IS_SECRET;
}

/* Gives 0 if the caller should copy the file unchanged, and 1 if the file has been handled. */
static int visit_credential(const struct folder *folder, const struct credential *row,
                            const char *path, bool is_link, struct error *err)
{
    const struct walk_context *context = &folder->context;
    struct snapshot *snapshot = context->snapshot;
    bool tracked = is_tracked(context, path);
    if (is_link && !leads_to_secret(snapshot, row, path))
        return 0;
    if (is_link && !tracked)
        return hide(context, path, true, err) ?: 1;
    /* The box gets a tracked link, but not the link's target. */
    if (is_link)
        return snapshot_note(snapshot, &snapshot->hidden_links, "", path) ? fail_memory(err) : 0;
    AUTO_BUF struct buf shown = { 0 };
    enum secrecy secrecy = hiding_classify(row, folder->from, path_name(path), &shown);
    if (secrecy == SECRECY_NONE)
        return 0;
    if (secrecy == SECRECY_WHOLE && !tracked)
        return hide(context, path, false, err) ?: 1;
    int result = tracked ? snapshot_note(snapshot, &context->tree->suspects, "", path)
                         : snapshot_put(snapshot, path, shown.data, shown.len,
                                        flags_for(context, path))
                               ?: snapshot_note(snapshot, snapshot->hidden, PART_OF, path);
    return result < 0 ? skip_or_fail(context, path, result, err) ?: 1 : 1;
}

static int copy_plain_file(struct folder *folder, const char *path, bool is_link,
                           const struct change *unchanged, struct error *err)
{
    const struct walk_context *context = &folder->context;
    struct snapshot *snapshot = context->snapshot;
    struct change entry = { (char *)path, .flags = flags_for(context, path) };
    if (snapshot->later && (entry.flags & CHANGE_IGNORED))
        return 0;
    if (unchanged)
        entry.after = unchanged->after;
    int result = unchanged ? 0
                           : make_copy_folder(folder)
                                 ?: snapshot_file(snapshot, folder->from, folder->to, path, is_link, &entry.after);
    if (result < 0)
        return skip_or_fail(context, path, result, err);
    return changes_add_copy(&folder->found, &entry) ? 0 : fail_memory(err);
}

static int visit_file(struct folder *folder, const char *path, bool is_link, struct error *err)
{
    const struct walk_context *context = &folder->context;
    struct snapshot *snapshot = context->snapshot;
    const struct credential *row;
    struct change *unchanged =
        snapshot->later && !context->has_moved
            ? snapshot_find_unchanged(snapshot, &folder->first, folder->from, path)
            : NULL;
    pool_tick(&snapshot->pool);
    /* The box has this file already. The later steps need only links, untracked files and git's
     * attributes to be listed. */
    if (unchanged && !unchanged->flags && !is_link && is_tracked(context, path) &&
        !text_ends_with(path, ATTRIBUTES_FILE)) {
        unchanged->flags = CHANGE_VISITED;
        return 0;
    }
    if (is_link && note_link(snapshot, path) < 0)
        return fail_memory(err);
    if (hiding_test(&snapshot->hiding, &context->hiding, path, &row))
        return hide(context, path, is_link, err);
    if (row && make_copy_folder(folder) < 0)
        return fail_at(err, -EIO, path, "cannot be copied");
    int result = row ? visit_credential(folder, row, path, is_link, err) : 0;
    if (result != 0)
        return result < 0 ? result : 0;
    return copy_plain_file(folder, path, is_link, unchanged, err);
}

static int visit(struct folder *folder, const struct listed *entry, struct error *err)
{
    if (name_is_git(entry->name, strlen(entry->name)))
        return 0;
    AUTO_FREE char *path = path_join(folder->path, entry->name);
    if (!path)
        return fail_memory(err);
    if (strlen(path) > CHANGE_PATH_MAX ||
        (entry->type == DT_DIR && folder->context.depth == DEPTH_MAX))
        return fail(err, -ENAMETOOLONG, "cannot copy %.200s...: %s; list it under files.hide", path,
                    omission_text(OMITTED_DEEP));
    if (entry->type == DT_DIR)
        return visit_folder(folder, path, err);
    if (entry->type == DT_REG || entry->type == DT_LNK)
        return visit_file(folder, path, entry->type == DT_LNK, err);
    return 0;
}

/* The rules go in the base too, so that the box cannot hide a change by writing new ones. */
static int add_ignore_scope(struct folder *folder, const struct buf *rules, bool is_top)
{
    struct snapshot *snapshot = folder->context.snapshot;
    struct kept_scope *kept = calloc(1, sizeof *kept);
    if (!kept)
        return -ENOMEM;
    pthread_mutex_lock(&snapshot->lock);
    kept->next = snapshot->scopes;
    snapshot->scopes = kept;
    pthread_mutex_unlock(&snapshot->lock);
    kept->scope.outer = is_top ? NULL : folder->context.scope;
    kept->scope.prefix = strlen(folder->path) + (folder->path[0] != '\0');
    folder->context.scope = &kept->scope;
    TRY(rules->failed ?: patterns_parse(&kept->scope.patterns, buf_text(rules)));
    struct change entry = { (char *)folder->path, .after.mode = S_IFDIR };
    entry.flags = is_top ? CHANGE_REPOSITORY : 0;
    TRY(snapshot_keep(snapshot, folder->path, buf_text(rules), rules->len, &entry.after));
    return changes_add_copy(&folder->found, &entry) ? 0 : -ENOMEM;
}

static int read_git_context(struct folder *folder, const struct listing *listing, struct error *err)
{
    struct walk_context *context = &folder->context;
    struct work_tree *tree = NULL;
    bool has_git = !context->hiding.hidden && listing_has(listing, ".git");
    if (has_git && make_copy_folder(folder) < 0)
        return fail_at(err, -EIO, folder->path, "cannot be copied");
    if (has_git)
        TRY(snapshot_enter_work_tree(context->snapshot, folder->path, folder->to, &tree, err));
    else if (context->depth == 0)
        TRY(snapshot_find_outer_tree(context->snapshot, &tree, err));
    AUTO_BUF struct buf rules = { 0 };
    if (tree) {
        context->tree = tree;
        buf_add_text(&rules, buf_text(&tree->repository.excludes));
    }
    if (context->tree && listing_has(listing, ".gitignore"))
        read_gitignore(folder->from, &rules);
    int result = tree || rules.len ? add_ignore_scope(folder, &rules, tree) : 0;
    return result < 0 ? fail(err, result, "cannot keep git's ignore rules: %m") : 0;
}

static int copy_folder(struct job *job, struct error *err)
{
    const struct folder_job *queued = (struct folder_job *)job;
    struct snapshot *snapshot = queued->context.snapshot;
    AUTO(folder_close)
    struct folder folder = {
        .context = queued->context,
        .path = queued->path,
        .from = open_beneath(snapshot->root, queued->path, O_RDONLY | O_DIRECTORY),
        .to = open_beneath(snapshot->copy, queued->path, O_PATH | O_DIRECTORY),
    };
    AUTO_LISTING struct listing listing = { .by_inode = true };
    int result = MIN(MIN(folder.from, snapshot->later ? 0 : folder.to), 0)
                     ?: listing_read(folder.from, SIZE_MAX, &listing);
    if (result < 0)
        return skip_or_fail(&folder.context, folder.path, result, err);
    if (snapshot->later)
        folder.first = changes_beneath(snapshot->later->first, folder.path);
    TRY(read_git_context(&folder, &listing, err));
    /* Folders first, so that other threads can start on them. */
    for (int files = 0; files < 2; files++)
        for (struct listed entry; listing_next(&listing, &entry);)
            if ((entry.type != DT_DIR) == files)
                TRY(visit(&folder, &entry, err));
    /* The job that is added last runs first. */
    if (folder.context.tree != queued->context.tree)
        TRY(snapshot_queue_objects(snapshot, folder.context.tree, err));
    pthread_mutex_lock(&snapshot->lock);
    result = changes_move(&snapshot->base, &folder.found);
    pthread_mutex_unlock(&snapshot->lock);
    return result < 0 ? fail_memory(err) : 0;
}

int snapshot_queue_walk(struct snapshot *snapshot, bool with_layers)
{
    return queue_folder(&(struct walk_context){ .snapshot = snapshot, .copied = !with_layers }, "");
}
