#include "host/apply/unapplied.h"

#include "host/apply/apply.h"
#include "host/git/commits.h"
#include "host/git/git_config.h"
#include "lib/base/fd.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <limits.h>

#define WORK_TREES COPY_FOLDER "/.git/worktrees"

/* A folder that the box can push to goes when the box does. */
static bool is_elsewhere(const char *url)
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
            is_elsewhere(git_config_value(&config, push_key)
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
    git_exclude_all(&known, &origin.tips);
    git_exclude_all(&known, &history.heads);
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
    AUTO_CHANGES struct changes modified = { 0 };
    AUTO_BUF struct buf paths = { 0 };
    if (head[0])
        TRY(git_list_tree(git, head, &committed, NULL));
    TRY(git_call(git, GIT_ARGUMENTS("ls-files", "-z", "--modified"), NULL, &paths, NULL));
    size_t next = 0;
    for (const char *path; (path = git_next_field(&paths, &next));)
        if (!changes_add(&modified, path, NULL, NULL))
            return -ENOMEM;
    changes_sort(&modified);
    for (const struct change *at = index->items; at < index->items + index->count; at++) {
        const struct change *in_head = changes_find(&committed, at->path);
        if (version_has_content(&at->after) &&
            !(in_head && version_same_content(&in_head->after, &at->after)) &&
            ((at->flags & INDEX_MAY_BE_ABSENT) || changes_find(&modified, at->path)))
            buf_printf(ids, "%s\n", version_id(&at->after).text);
    }
    return ids->failed;
}

bool unapplied_in_index(const struct state *state, const struct box *box,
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
    /* What the user had staged is among the lent objects. */
    git.git.objects = git.lent;
    return ids.len > 0 && (git_call(&git.git, GIT_ARGUMENTS("cat-file", "--batch-check"), &ids,
                                    &found, NULL) < 0 ||
                           strstr(buf_text(&found), "missing"));
}

/* Gives the folder of the box's own that holds PATH, a path in the box, and sets *REST. */
static const char *own_folder_of(const struct state *state, const struct box *box, const char *path,
                                 const char **rest)
{
    const char *const places[][2] = {
        { box_inner_path(box), COPY_FOLDER },
        { state->home, HOME_FOLDER },
        { "/tmp", "tmp" },
        { "/var/tmp", "var-tmp" },
    };
    for (size_t i = 0; i < COUNT(places); i++)
        if ((*rest = path_within(path, places[i][0])))
            return places[i][1];
    return NULL;
}

/* NAME is the work tree's name to git, and PATH where the box has it. */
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
        text_format("%s/boxes/%s/" WORK_TREES "/%s", state->path, box->id, name);
    if (!work_tree || !git_dir || origin_load(box->fd, &origin, NULL) < 0 ||
        box_git_open(state, box, NULL, &git, NULL) < 0 ||
        (text_equal(own, COPY_FOLDER) && selection_covers(&origin.layers, rest)))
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

bool unapplied_in_work_tree(const struct state *state, const struct box *box, char *path,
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
        return true;
    }
    return false;
}
