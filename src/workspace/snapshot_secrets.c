/* The credentials that a snapshot can settle only after its walk. */
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/snapshot.h"

int snapshot_note_hidden(struct snapshot *snapshot, const char *part, const char *path)
{
    pthread_mutex_lock(&snapshot->lock);
    int result = strlist_addf(snapshot->hidden, "%s%s", part, path);
    pthread_mutex_unlock(&snapshot->lock);
    return result;
}

/* Line endings aside, which git may have converted. */
static bool is_same_text(const char *one, size_t one_len, const struct buf *other)
{
    size_t at = 0;
    for (size_t i = 0; i < other->len; i++) {
        if (at < one_len && one[at] == other->data[i])
            at++;
        else if (other->data[i] != '\r')
            return false;
    }
    return at == one_len;
}

/* Under a filter, such as git-crypt's, git's form says nothing of what the user has edited. */
static int is_filtered(const struct work_tree *tree, const char *path, struct error *err)
{
    const struct git git = repository_git(&tree->repository);
    AUTO_BUF struct buf question = { 0 };
    AUTO_BUF struct buf answer = { 0 };
    struct filtered_path found;
    buf_add(&question, path, strlen(path) + 1);
    TRY(git_call(&git, GIT_ARGUMENTS(FILTER_LISTING), &question, &answer, err));
    return git_next_filtered(&answer, &(size_t){ 0 }, &found);
}

/* STORED is what the index has for the file, or NULL if that is not to be had. */
static int settle(struct snapshot *snapshot, struct work_tree *tree, const char *path,
                  const char *stored, size_t len, struct error *err)
{
    AUTO_CLOSE int fd = open_beneath(snapshot->root, path, O_RDONLY | O_NONBLOCK);
    AUTO_BUF struct buf own = { .limit = GIT_OUTPUT_MAX };
    AUTO_FREE char *whole = path_join(snapshot->box->workspace, path);
    if (!whole)
        return fail_memory(err);
    int keeps_own = fd < 0 || fd_read_all(fd, &own) < 0         ? -1
                    : stored && is_same_text(stored, len, &own) ? 1
                                                                : 0;
    if (keeps_own == 0)
        TRY(keeps_own = is_filtered(tree, path_within(whole, tree->repository.work_tree), err));
    int result = keeps_own == 1 ? snapshot_put(snapshot, path, own.data, own.len, 0)
                 : keeps_own == 0 && stored
                     ? snapshot_put(snapshot, path, stored, len, 0)
                           ?: snapshot_note_hidden(snapshot, "your edits to ", path)
                     : snapshot_note_withheld(snapshot, tree, path)
                           ?: snapshot_note_hidden(snapshot, "", path);
    return result < 0 ? fail(err, result, "cannot copy %s for the box: %m", whole) : 0;
}

/* The next object in what `git cat-file --batch` printed, or NULL if git lacks it. */
static const char *next_object(struct reader *objects, size_t *len)
{
    const char *head = (const char *)objects->next;
    const char *end = objects->left ? memchr(head, '\n', objects->left) : NULL;
    if (!end || !reader_bytes(objects, (size_t)(end + 1 - head)))
        return NULL;
    const char *size = text_after(head + git_id_length(head), " blob ");
    *len = size ? strtoull(size, NULL, 10) : 0;
    return size ? reader_bytes(objects, *len + 1) : NULL;
}

/* What a tracked credential file has in git is in the box anyway, but the user's real values may
 * lie over that. So the box gets the file as the index has it. */
static int settle_tracked(struct snapshot *snapshot, struct work_tree *tree, struct error *err)
{
    const struct git git = repository_git(&tree->repository);
    const struct strlist *paths = &tree->suspects;
    AUTO_BUF struct buf names = { 0 };
    AUTO_BUF struct buf printed = { 0 };
    for (size_t i = 0; i < paths->count; i++) {
        AUTO_FREE char *whole = path_join(snapshot->box->workspace, paths->items[i]);
        if (!whole)
            return fail_memory(err);
        buf_printf(&names, ":0:%s\n",
                   strchr(whole, '\n') ? "" : path_within(whole, tree->repository.work_tree));
    }
    TRY(git_call(&git, GIT_ARGUMENTS("cat-file", "--batch"), &names, &printed, err));
    struct reader objects = reader_of(printed.data, printed.len);
    for (size_t i = 0; i < paths->count; i++) {
        size_t len = 0;
        const char *stored = next_object(&objects, &len);
        TRY(settle(snapshot, tree, paths->items[i], stored, len, err));
    }
    return 0;
}

static bool is_tracked_anywhere(const struct snapshot *snapshot, const char *path)
{
    for (const struct work_tree *tree = snapshot->work_trees; tree; tree = tree->next) {
        const char *top = path_within(tree->repository.work_tree, snapshot->box->workspace);
        const char *inner = top && top[0] ? path_within(path, top) : path;
        if (inner && repository_tracks(&tree->repository, inner))
            return true;
    }
    return false;
}

/* To hide a link is to hide what it leads to, unless git tracks that or files.show names it. */
static int withhold_target(struct snapshot *snapshot, const char *link)
{
    AUTO_FREE char *whole = path_join(snapshot->box->workspace, link);
    AUTO_FREE char *real = whole ? realpath(whole, NULL) : NULL;
    const char *target = real ? path_within(real, snapshot->box->workspace) : NULL;
    struct changes *base = &snapshot->base;
    for (size_t i = base->count; target && target[0] && i-- > 0;) {
        char *path = base->items[i].path;
        if (!path_within(path, target) || !version_has_content(&base->items[i].after) ||
            patterns_test(&snapshot->hiding.show, path, false) == PATTERN_MATCHED ||
            is_tracked_anywhere(snapshot, path))
            continue;
        if (unlinkat(snapshot->copy, path, 0) < 0)
            return last_errno();
        TRY(snapshot_note_withheld(snapshot, NULL, path)
                ?: snapshot_note_hidden(snapshot, "", path));
        free(path);
        base->items[i] = base->items[--base->count];
    }
    return whole ? 0 : -ENOMEM;
}

int snapshot_settle_secrets(struct snapshot *snapshot, struct error *err)
{
    for (struct work_tree *tree = snapshot->work_trees; tree; tree = tree->next)
        if (tree->suspects.count > 0)
            TRY(settle_tracked(snapshot, tree, err));
    for (size_t i = 0; i < snapshot->hidden_links.count; i++) {
        int result = withhold_target(snapshot, snapshot->hidden_links.items[i]);
        if (result < 0)
            return fail(err, result, "cannot hide what %s leads to: %m",
                        snapshot->hidden_links.items[i]);
    }
    return 0;
}
