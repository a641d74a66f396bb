#include "host/diff/unapplied.h"

#include "host/git/box_git.h"
#include "host/git/git_config.h"
#include "host/state/history.h"
#include "host/state/workspace_lock.h"
#include "lib/base/fd.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <limits.h>

#define WORK_TREES COPY_FOLDER "/.git/worktrees"

/* A remote that is a folder or a server inside the box is deleted with the box. */
static bool is_outside_box(const char *url)
{
    return url[strcspn(url, ":/")] == ':' && !text_after(url, "file:") && !strstr(url, "::") &&
           !strstr(url, "localhost") && !strstr(url, "//127.");
}

static int add_safe_remotes(const struct git *git, struct strlist *arguments)
{
    AUTO_BUF struct buf config = { 0 };
    AUTO_STRLIST struct strlist remotes = { 0 };
    TRY(git_call(git, GIT_ARGUMENTS("config", "--list", "-z"), NULL, &config, NULL));
    TRY(git_config_subsections(&config, "remote", &remotes));
    for (size_t i = 0; i < remotes.count; i++) {
        AUTO_FREE char *fetch_key = text_format("remote.%s.url", remotes.items[i]);
        AUTO_FREE char *push_key = text_format("remote.%s.pushurl", remotes.items[i]);
        if (fetch_key && push_key &&
            is_outside_box(git_config_value(&config, push_key)
                             ?: git_config_value(&config, fetch_key) ?: ""))
            strlist_addf(arguments, "--remotes=%s/*", remotes.items[i]);
    }
    return arguments->failed;
}

int unapplied_commits(const struct state *state, const struct box *box, enum git_use use,
                      struct error *err)
{
    if (use != GIT_USED)
        return use != GIT_UNUSED;
    AUTO(origin_free) struct origin origin = { 0 };
    AUTO(history_free) struct history history = { 0 };
    AUTO(box_git_free) struct box_git git = { 0 };
    TRY(origin_load(box->fd, &origin, err));
    TRY(history_load(box->fd, &history, err));
    TRY(box_git_open(state, box, NULL, &git, err));
    AUTO_BUF struct buf known = { .limit = GIT_OUTPUT_MAX };
    AUTO_BUF struct buf found = { 0 };
    AUTO_STRLIST struct strlist arguments = { 0 };
    git_put_ids(&known, "^", &origin.tips);
    git_put_ids(&known, "^", &history.heads);
    strlist_add_all(&arguments,
                    (char *const[]){ "rev-list", "--max-count=1", "--objects", "--ignore-missing",
                                     "--missing=allow-any", "--all", "--stdin", "--not", NULL });
    return add_safe_remotes(&git.git, &arguments) < 0 ||
           git_call(&git.git, (const char *const *)arguments.items, &known, &found, NULL) < 0 ||
           found.len > 0;
}

/* Appends the ids of the blobs that are staged, and differ from the box's commit and its files. */
static int list_staged_only(const struct git *git, const char *head, const struct changes *index,
                            struct buf *ids)
{
    AUTO_CHANGES struct changes committed = { 0 };
    AUTO_STRLIST struct strlist modified = { 0 };
    AUTO_BUF struct buf paths = { 0 };
    if (head[0])
        TRY(git_list_tree(git, head, &committed, NULL));
    TRY(git_call(git, GIT_ARGUMENTS("ls-files", "-z", "--modified"), NULL, &paths, NULL));
    for (const char *path = NULL; (path = git_next_field(&paths, path));)
        TRY(strlist_add(&modified, path));
    strlist_sort(&modified);
    for (EACH_CHANGE(at, index)) {
        const struct change *in_head = changes_find(&committed, at->path);
        if (version_has_content(&at->after) &&
            !(in_head && version_same_content(&in_head->after, &at->after)) &&
            ((at->flags & INDEX_MAY_BE_ABSENT) || strlist_has_sorted(&modified, at->path)))
            buf_printf(ids, "%s\n", version_id(&at->after).text);
    }
    return ids->failed;
}

/* True if the index holds content that is in neither the box's files nor its commit. */
static bool unapplied_in_index(const struct state *state, const struct box *box,
                               const struct change_scan *scan)
{
    AUTO(box_git_free) struct box_git git = { 0 };
    AUTO_BUF struct buf ids = { .limit = GIT_OUTPUT_MAX };
    AUTO_BUF struct buf found = { 0 };
    char head[OBJECT_ID_MAX + 1];
    if (scan->git_use != GIT_USED)
        return false;
    if (box_git_open(state, box, NULL, &git, NULL) < 0 || box_git_head(&git, head, NULL) < 0)
        return true;
    git.git.work_tree = git.work_tree;
    if (list_staged_only(&git.git, head, &scan->index, &ids) < 0)
        return true;
    /* Blobs that the user had staged are among the lent objects, and are not the box's work. */
    git.git.objects = git.lent;
    return ids.len > 0 && (git_call(&git.git, GIT_ARGUMENTS("cat-file", "--batch-check"), &ids,
                                    &found, NULL) < 0 ||
                           strstr(buf_text(&found), "missing"));
}

/* Gives the name in the box's folder that stores PATH, a path inside the box, and sets *REST. */
static const char *own_folder_of(const struct state *state, const struct box *box, const char *path,
                                 const char **rest)
{
    const char *const places[][2] = {
        { box_inner_path(box), COPY_FOLDER },
        { state->home, HOME_FOLDER },
        { "/tmp", TMP_FOLDER },
        { "/var/tmp", VAR_TMP_FOLDER },
    };
    for (size_t i = 0; i < COUNT(places); i++)
        if ((*rest = path_within(path, places[i][0])))
            return places[i][1];
    return NULL;
}

/* NAME is git's name for the work tree, and PATH is its path inside the box. */
static bool has_work(const struct state *state, const struct box *box, const char *name,
                     const char *path)
{
    const char *rest, *own = own_folder_of(state, box, path, &rest);
    AUTO(origin_free) struct origin origin = { 0 };
    AUTO(box_git_free) struct box_git git = { 0 };
    if (!own)
        return false;
    AUTO_FREE char *folder = box_path(state, box, own);
    AUTO_FREE char *work_tree = folder ? path_join(folder, rest) : NULL;
    AUTO_FREE char *git_dir =
        text_format("%s/" BOXES_FOLDER "/%s/" WORK_TREES "/%s", state->path, box->id, name);
    if (!work_tree || !git_dir || origin_load(box->fd, &origin, NULL) < 0 ||
        box_git_open(state, box, NULL, &git, NULL) < 0 ||
        (text_equal(own, COPY_FOLDER) && paths_cover(&origin.layers, rest)))
        return true;
    AUTO_CLOSE int top = open_exactly(work_tree, O_PATH | O_DIRECTORY);
    if (top < 0)
        return top != -ENOENT;
    AUTO_BUF struct buf status = { 0 };
    git.git.git_dir = git_dir;
    git.git.work_tree = work_tree;
    git.git.readable[1] = folder;
    return git_call(&git.git,
                    GIT_ARGUMENTS("status", "--porcelain", "--untracked-files=normal",
                                  "--ignore-submodules"),
                    NULL, &status, NULL) < 0 ||
           status.len > 0;
}

/* If the box has a second work tree with uncommitted work, sets PATH to that tree's path. */
static void unapplied_in_work_tree(const struct state *state, const struct box *box, char *path,
                                   size_t size)
{
    AUTO_CLOSE int all = open_beneath(box->fd, WORK_TREES, O_RDONLY | O_DIRECTORY);
    AUTO_STRLIST struct strlist names = { 0 };
    if (all >= 0)
        folder_list(all, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_CLOSE int dir = open_beneath(all, names.items[i], O_PATH | O_DIRECTORY);
        AUTO_CLOSE int fd = open_beneath(dir, "gitdir", O_RDONLY | O_NONBLOCK);
        AUTO_BUF struct buf pointer = { .limit = PATH_MAX };
        if (fd < 0 || fd_read_all(fd, &pointer) < 0)
            continue;
        AUTO_FREE char *place = path_parent(buf_text(&pointer));
        if (place && place[0] == '/' && !has_work(state, box, names.items[i], place))
            continue;
        snprintf(path, size, "%s", place ?: names.items[i]);
        return;
    }
}

int workspace_count(const struct state *state, const struct box *box, struct unapplied_work *work,
                    struct error *err)
{
    AUTO(workspace_unlock) struct workspace_lock lock = WORKSPACE_LOCK_INIT;
    AUTO(change_scan_free) struct change_scan scan = { 0 };
    if (box->has_snapshot || record_count(box->fd) > 0)
        TRY(workspace_lock(state, box, &lock, err));
    TRY(change_scan_run(state, box, CHANGE_SCAN_COUNT, false, NULL, &scan, err));
    int commits = unapplied_commits(state, box, scan.git_use, err);
    TRY(commits);
    *work = (struct unapplied_work){ scan.files, scan.ignored, commits, scan.uses_inner_git };
    if (work->files > 0 || work->commits || !box->has_snapshot)
        return 0;
    work->staged = unapplied_in_index(state, box, &scan);
    unapplied_in_work_tree(state, box, work->work_tree, sizeof work->work_tree);
    return 0;
}

int workspace_refuse_unapplied(const struct state *state, const struct box *box, struct error *err)
{
    struct unapplied_work work;
    const char *name = box->name;
    TRY(workspace_count(state, box, &work, err));
    if (work.files > 0)
        return fail(err, -ENOTEMPTY,
                    "box %s has unapplied changes to %zu file%s; `cordon diff %s` shows them", name,
                    work.files, work.files == 1 ? "" : "s", name);
    if (work.commits)
        return fail(err, -ENOTEMPTY,
                    "box %s has unapplied commits, a tag or a stash; `cordon apply %s --branch "
                    "NAME` keeps what it has checked out, and `cordon run --name %s` lets you "
                    "check out the rest",
                    name, name, name);
    if (work.staged)
        return fail(err, -ENOTEMPTY,
                    "box %s has staged work that is only in git's index; commit it in `cordon run "
                    "--name %s`, then `cordon apply %s --branch NAME`",
                    name, name, name);
    AUTO_BUF struct buf shown = { 0 };
    text_escape(&shown, work.work_tree, strlen(work.work_tree), ESCAPE_LINE);
    if (work.work_tree[0])
        return fail(err, -ENOTEMPTY,
                    "box %s has uncommitted work in a second work tree, %.300s; in `cordon run "
                    "--name %s`, commit it there and merge it into the workspace, then apply",
                    name, buf_text(&shown), name);
    if (work.inner_commits)
        return fail(err, -ENOTEMPTY,
                    "box %s may have commits or a stash in a submodule, which no apply brings; "
                    "look with `cordon run --name %s`",
                    name, name);
    return 0;
}
