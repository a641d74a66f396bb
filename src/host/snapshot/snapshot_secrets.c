/* The secrets that a snapshot handles after its walk: credential files that git tracks, the
 * targets of hidden links, and staged changes to hidden files. */
#include "host/snapshot/snapshot.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

int snapshot_note(struct snapshot *snapshot, struct strlist *list, const char *prefix,
                  const char *path)
{
    pthread_mutex_lock(&snapshot->lock);
    int result = strlist_addf(list, "%s%s", prefix, path);
    pthread_mutex_unlock(&snapshot->lock);
    return result;
}

int snapshot_note_hidden(struct snapshot *snapshot, struct work_tree *tree, const char *path)
{
    return snapshot_note_withheld(snapshot, tree, path)
               ?: snapshot_note(snapshot, snapshot->hidden, "", path);
}

/* Ignores line endings, which git may have converted. */
static bool is_same_text(const struct buf *stored, const struct buf *own)
{
    size_t at = 0;
    for (size_t i = 0; i < own->len; i++) {
        if (at < stored->len && stored->data[at] == own->data[i])
            at++;
        else if (own->data[i] != '\r')
            return false;
    }
    return at == stored->len;
}

/* True if the user has not edited the file, or only lines that hold no secret. */
static bool has_no_new_secret(const char *path, const struct buf *stored, const struct buf *own)
{
    AUTO_BUF struct buf shown = { 0 };
    AUTO_BUF struct buf whole = { 0 };
    return is_same_text(stored, own) ||
           (credential_withholds_lines(path, own, &shown) &&
            credential_restore(stored, &shown, &whole) == 0 && is_same_text(&whole, own));
}

/* Under a filter, such as git-crypt's, the stored form does not show what the user has edited. */
static int is_filtered(const struct work_tree *tree, const char *path, struct error *err)
{
    const struct git git = repository_git(&tree->repository);
    AUTO_BUF struct buf question = { 0 };
    AUTO_BUF struct buf answer = { 0 };
    buf_add(&question, path, strlen(path) + 1);
    TRY(git_call(&git, GIT_ARGUMENTS(FILTER_LISTING), &question, &answer, err));
    return git_next_filtered(&answer, &(struct filtered_path){ 0 });
}

/* STORED is the file as it was committed, or NULL if it was not. */
static int copy_suspect(struct snapshot *snapshot, struct work_tree *tree, const char *path,
                        const struct buf *stored, struct error *err)
{
    AUTO_CLOSE int fd = open_beneath(snapshot->root, path, O_RDONLY | O_NONBLOCK);
    AUTO_BUF struct buf own = { .limit = GIT_OUTPUT_MAX };
    AUTO_FREE char *whole = path_join(snapshot->box->workspace, path);
    if (!whole)
        return fail_memory(err);
    const char *inner = path_within(whole, tree->repository.work_tree);
    bool is_read = fd >= 0 && fd_read_all(fd, &own) == 0;
    int keeps_own = is_read && stored && has_no_new_secret(path, stored, &own);
    if (is_read && !keeps_own)
        TRY(keeps_own = is_filtered(tree, inner, err));
    int result;
    if (keeps_own)
        result = snapshot_put(snapshot, path, own.data, own.len, 0);
    else if (!is_read || !stored)
        result = snapshot_note_hidden(snapshot, tree, path);
    else if (!changes_add(&tree->replaced, inner, NULL, NULL))
        result = -ENOMEM;
    else
        result = snapshot_put(snapshot, path, stored->data, stored->len, CHANGE_STAND_IN)
                     ?: snapshot_note(snapshot, snapshot->hidden, "your edits to ", path);
    return result < 0 ? fail(err, result, "cannot copy %s for the box: %m", whole) : 0;
}

/* The next object in what `git cat-file --batch` printed, or NULL if git lacks it. */
static const char *next_object(struct reader *objects, size_t *len)
{
    const char *head = (const char *)objects->next;
    const char *end = objects->left ? memchr(head, '\n', objects->left) : NULL;
    if (!end || !reader_bytes(objects, (size_t)(end + 1 - head)))
        return NULL;
    const char *kind = head + git_id_length(head);
    if (kind == head)
        return NULL;
    *len = strtoull(strchrnul(kind + 1, ' '), NULL, 10);
    const char *content = reader_bytes(objects, *len + 1);
    return text_after(kind, " blob ") ? content : NULL;
}

/* The committed content of a credential file is in the box's history anyway, but the user may
 * have edited real secrets into the file since. So the box gets the file as it was committed. */
static int copy_suspects(struct snapshot *snapshot, struct work_tree *tree, struct error *err)
{
    const struct git git = repository_git(&tree->repository);
    const struct strlist *paths = &tree->suspects;
    AUTO_BUF struct buf names = { 0 };
    AUTO_BUF struct buf printed = { 0 };
    for (size_t i = 0; i < paths->count; i++) {
        AUTO_FREE char *whole = path_join(snapshot->box->workspace, paths->items[i]);
        if (!whole)
            return fail_memory(err);
        /* cat-file cannot take a name with a newline. Ask for .git, which is always missing. */
        buf_printf(&names, "HEAD:%s\n",
                   strchr(whole, '\n') ? ".git" : path_within(whole, tree->repository.work_tree));
    }
    TRY(git_call(&git, GIT_ARGUMENTS("cat-file", "--batch"), &names, &printed, err));
    struct reader objects = reader_of(printed.data, printed.len);
    for (size_t i = 0; i < paths->count; i++) {
        size_t len = 0;
        const char *object = next_object(&objects, &len);
        AUTO_BUF struct buf stored = { .limit = GIT_OUTPUT_MAX };
        if (object && buf_add(&stored, object, len) < 0)
            return fail_memory(err);
        TRY(copy_suspect(snapshot, tree, paths->items[i], object ? &stored : NULL, err));
    }
    return 0;
}

static bool is_tracked_anywhere(const struct snapshot *snapshot, const char *path)
{
    for (const struct work_tree *tree = snapshot->work_trees; tree; tree = tree->next) {
        const char *inner = tree->prefix > 0 ? path_within(path, tree->folder) : path;
        if (inner && repository_tracks(&tree->repository, inner))
            return true;
    }
    return false;
}

/* Hiding a link also hides its target, but not files that git tracks or files.show names. */
static int withhold_target(struct snapshot *snapshot, const char *link)
{
    AUTO_FREE char *real = file_resolve(snapshot->box->workspace, link);
    if (!real)
        return errno == ENOMEM ? -ENOMEM : 0;
    const char *target = path_within(real, snapshot->box->workspace);
    struct changes *base = &snapshot->base;
    for (size_t i = base->count; target && target[0] && i-- > 0;) {
        char *path = base->items[i].path;
        if (!path_within(path, target) || !version_has_content(&base->items[i].after) ||
            patterns_test(&snapshot->hiding.show, path, false) == PATTERN_MATCHED ||
            is_tracked_anywhere(snapshot, path))
            continue;
        if (unlinkat(snapshot->copy, path, 0) < 0 && errno != ENOENT)
            return last_errno();
        TRY(snapshot_note_hidden(snapshot, NULL, path));
        free(path);
        base->items[i] = base->items[--base->count];
    }
    return 0;
}

int snapshot_finish_secrets(struct snapshot *snapshot, struct error *err)
{
    for (struct work_tree *tree = snapshot->work_trees; tree; tree = tree->next)
        if (tree->suspects.count > 0)
            TRY(copy_suspects(snapshot, tree, err));
    for (size_t i = 0; i < snapshot->hidden_links.count; i++) {
        int result = withhold_target(snapshot, snapshot->hidden_links.items[i]);
        if (result < 0)
            return fail(err, result, "cannot hide what %s leads to: %m",
                        snapshot->hidden_links.items[i]);
    }
    return 0;
}

static int list_staged(const struct repository *repository, struct changes *staged,
                       struct error *err)
{
    const struct git git = repository_git(repository);
    AUTO_BUF struct buf output = { 0 };
    struct object_id base = repository_head(repository);
    if (!base.text[0]) {
        TRY(git_call(&git, GIT_ARGUMENTS("hash-object", "-t", "tree", "--stdin"), NULL, &output,
                     err));
        base = object_id_in(buf_text(&output));
        buf_reset(&output);
    }
    TRY(git_call(&git, GIT_ARGUMENTS("diff-index", "--cached", "-z", base.text, "--"), NULL,
                 &output, err));
    int result = git_parse_raw(&output, staged);
    changes_sort_distinct(staged);
    return result < 0 ? fail(err, result, "cannot read what is staged: %m") : 0;
}

int snapshot_unstage_secrets(struct work_tree *tree, struct error *err)
{
    if (tree->hidden.len == 0 && tree->replaced.count == 0)
        return 0;
    AUTO_CHANGES struct changes staged = { 0 };
    AUTO_BUF struct buf entries = { .limit = GIT_OUTPUT_MAX };
    AUTO_BUF struct buf hidden = tree->hidden;
    tree->hidden = (struct buf){ .limit = GIT_OUTPUT_MAX };
    TRY(list_staged(&tree->repository, &staged, err));
    for (const char *path = NULL; (path = git_next_field(&hidden, path));) {
        const struct change *change = changes_find(&staged, path);
        if (change)
            git_put_index_entry(&entries, path, &change->before);
        if (!change || change->before.mode)
            buf_add(&tree->hidden, path, strlen(path) + 1);
    }
    for (size_t i = 0; i < tree->replaced.count; i++) {
        const struct change *change = changes_find(&staged, tree->replaced.items[i].path);
        if (change)
            git_put_index_entry(&entries, change->path, &change->before);
    }
    if (hidden.failed || entries.failed)
        return fail_memory(err);
    if (entries.len > 0 &&
        git_call(&tree->box_git.git, GIT_ARGUMENTS(INDEX_UPDATE), &entries, NULL, err) < 0)
        return fail_within(err, "cannot hide staged files in %s", tree->repository.work_tree);
    return 0;
}
