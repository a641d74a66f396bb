/* Adds the box's git state to a change scan. The box controls its index, which can put an ignored
 * file in the diff or keep a deletion out. That is safe: only what the diff shows is applied. */
#include "host/diff/change_scan.h"
#include "host/git/box_git.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum index_state {
    INDEX_UNUSABLE, /* git would wait on a FIFO, and takes a missing index for an empty one */
    INDEX_AS_AT_START,
    INDEX_WRITTEN,
};

/* Git writes a file by replacing it, so the ctime of .git itself also shows a write. SINCE is 0
 * for the box's start. */
static enum index_state index_state_of(const struct box *box, const char *work_tree, int64_t since)
{
    static const char *const names[] = { ".git", ".git/index", ".git/HEAD" };
    AUTO_CLOSE int copy = open_beneath(box->fd, COPY_FOLDER, O_PATH | O_DIRECTORY);
    AUTO_CLOSE int top = open_beneath(copy, work_tree, O_PATH | O_DIRECTORY);
    struct stat status;
    if (since == 0 && fstatat(box->fd, BASE_FILE, &status, 0) == 0)
        since = version_of(&status).mtime;
    bool is_written = false;
    for (size_t i = 0; i < COUNT(names); i++) {
        AUTO_CLOSE int fd = open_beneath(top, names[i], O_PATH | O_NOFOLLOW);
        if (fstat(fd, &status) < 0 || (i > 0 && !S_ISREG(status.st_mode)))
            return INDEX_UNUSABLE;
        is_written |= version_of(&status).ctime >= since;
    }
    return is_written ? INDEX_WRITTEN : INDEX_AS_AT_START;
}

/* Clears FLAG on the paths that git lists. */
static int clear_flag(const struct git *git, const char *const *arguments, const char *folder,
                      uint8_t flag, struct changes *index)
{
    AUTO_BUF struct buf paths = { 0 };
    TRY(git_call(git, arguments, NULL, &paths, NULL));
    for (const char *name = NULL; (name = git_next_field(&paths, name));) {
        AUTO_FREE char *path = path_join(folder, name);
        if (!path)
            return -ENOMEM;
        struct change *entry = changes_find(index, path);
        if (entry)
            entry->flags &= (uint8_t)~flag;
    }
    return 0;
}

/* A file that appeared because the sparse checkout was widened is a change only if edited. */
static int mark_checked_out(const struct git *git, const struct origin *origin,
                            const struct origin_repository *repository, struct changes *index)
{
    bool has_any = false;
    for (size_t i = 0; repository->head[0] && i < index->count; i++) {
        struct change *entry = &index->items[i];
        if (!entry->flags && changes_find_above(&origin->absent, entry->path)) {
            entry->flags = INDEX_CHECKED_OUT;
            has_any = true;
        }
    }
    if (!has_any)
        return 0;
    TRY(clear_flag(git, GIT_ARGUMENTS("ls-files", "-z", "--modified"), repository->path,
                   INDEX_CHECKED_OUT, index));
    return clear_flag(
        git, GIT_ARGUMENTS("diff-index", "--cached", "-z", "--name-only", repository->head),
        repository->path, INDEX_CHECKED_OUT, index);
}

static int read_index(const struct state *state, const struct box *box, const struct origin *origin,
                      const struct origin_repository *repository, struct changes *index)
{
    AUTO(box_git_free) struct box_git git = { 0 };
    enum index_state found = index_state_of(box, repository->path, 0);
    if (found == INDEX_UNUSABLE)
        return -ENOENT;
    /* The origin records all that is needed from an unchanged index, so git need not run. */
    if (found == INDEX_AS_AT_START && origin->knows_index && origin->absent.count == 0)
        return repository->path[0] ? 0 : changes_append(index, &origin->gitlinks);
    TRY(box_git_open(state, box, repository, &git, NULL));
    git.git.work_tree = git.work_tree;
    TRY(git_list_index(&git.git, repository->path, index, NULL));
    return mark_checked_out(&git.git, origin, repository, index);
}

static int add_gitlink(const char *path, const struct version *before, const struct version *after,
                       const struct change_scan *scan, struct changes *found)
{
    /* Where a file replaced a submodule, or the reverse, the diff shows only the file. */
    if (version_equal(before, after) || changes_find(&scan->changes, path))
        return 0;
    return changes_add(found, path, before, after) ? 0 : -ENOMEM;
}

static int find_gitlinks(const struct origin *origin, const struct changes *index,
                         const struct change_scan *scan, struct changes *found)
{
    static const struct version nothing;
    for (EACH_CHANGE(now, index)) {
        const struct change *start = changes_find(&origin->gitlinks, now->path);
        if (now->after.mode == MODE_GITLINK)
            TRY(add_gitlink(now->path, start ? &start->after : &nothing, &now->after, scan, found));
    }
    for (EACH_CHANGE(start, &origin->gitlinks)) {
        const struct change *now = changes_find(index, start->path);
        if (!now || now->after.mode != MODE_GITLINK)
            TRY(add_gitlink(start->path, &start->after, &nothing, scan, found));
    }
    changes_sort(found);
    return 0;
}

static int count_gitlinks(const struct box *box, const struct changes *gitlinks,
                          struct change_scan *scan, struct error *err)
{
    AUTO(history_free) struct history history = { 0 };
    if (gitlinks->count > 0)
        TRY(history_load(box->fd, &history, err));
    for (EACH_CHANGE(at, gitlinks)) {
        const struct change *branched = changes_find(&history.branched, at->path);
        scan->files += !branched || !version_equal(&branched->after, &at->after);
    }
    return 0;
}

static void read_head(const struct state *state, const struct box *box, const struct origin *origin,
                      struct change_scan *scan)
{
    AUTO(box_git_free) struct box_git git = { 0 };
    if (scan->git_use == GIT_UNUSED && index_state_of(box, "", 0) == INDEX_AS_AT_START)
        text_copy(scan->head, sizeof scan->head, origin->head);
    else if (scan->git_use != GIT_TAMPERED && box_git_open(state, box, NULL, &git, NULL) == 0)
        box_git_head(&git, scan->head, NULL);
}

/* An index that cannot be read counts as empty. Gives 1 if the top repository's index was read. */
static int read_indexes(const struct state *state, const struct box *box,
                        const struct origin *origin, struct change_scan *scan)
{
    bool has_top = false;
    for (size_t i = 0; i < origin->repository_count; i++) {
        const struct origin_repository *repository = &origin->repositories[i];
        AUTO_CHANGES struct changes index = { 0 };
        int result = read_index(state, box, origin, repository, &index);
        if (error_is_shortage(result))
            return result;
        if (result < 0)
            continue;
        has_top |= !repository->path[0];
        /* Only the top repository's pointers are compared. */
        for (size_t n = 0; repository->path[0] && n < index.count; n++)
            index.items[n].after = (struct version){ 0 };
        TRY(changes_overlay(&scan->index, &index));
    }
    return has_top;
}

int change_scan_run(const struct state *state, const struct box *box, enum change_scan_depth depth,
                    bool with_ignored, struct contents *contents, struct change_scan *scan,
                    struct error *err)
{
    AUTO(origin_free) struct origin origin = { 0 };
    AUTO_CHANGES struct changes gitlinks = { 0 };
    TRY(origin_load(box->fd, &origin, err));
    int has_top = read_indexes(state, box, &origin, scan);
    if (has_top < 0)
        return fail(err, has_top, "cannot read the index of box %s: %m", box->name);
    const struct change_scan_request request = { depth, with_ignored,
                                                 .room = change_scan_room(box) };
    TRY(change_scan_files(box, request, contents, scan, err));
    if (has_top && origin.knows_index && find_gitlinks(&origin, &scan->index, scan, &gitlinks) < 0)
        return fail_memory(err);
    if (depth == CHANGE_SCAN_COUNT)
        return count_gitlinks(box, &gitlinks, scan, err);
    if (origin.is_repository)
        read_head(state, box, &origin, scan);
    return changes_overlay(&scan->changes, &gitlinks) < 0 ? fail_memory(err) : 0;
}

/* Lists what the index has and the user's commit lacks. Git is quick to say that. */
static int list_newly_tracked(const struct state *state, const struct box *box,
                              const struct origin_repository *repository, struct changes *tracked)
{
    AUTO(box_git_free) struct box_git git = { 0 };
    AUTO_BUF struct buf paths = { 0 };
    static const struct version a_file = { S_IFREG };
    TRY(box_git_open(state, box, repository, &git, NULL));
    git.git.work_tree = git.work_tree;
    TRY(git_call(&git.git,
                 repository->head[0] ? GIT_ARGUMENTS("diff-index", "--cached", "-z", "--name-only",
                                                     "--diff-filter=A", repository->head)
                                     : GIT_ARGUMENTS("ls-files", "-z"),
                 NULL, &paths, NULL));
    for (const char *name = NULL; (name = git_next_field(&paths, name));) {
        AUTO_FREE char *path = path_join(repository->path, name);
        if (!path || (path_is_plain(path) && !changes_add(tracked, path, NULL, &a_file)))
            return -ENOMEM;
    }
    return 0;
}

/* The index only says which ignored files git has begun to track, and an earlier checkpoint has
 * those that an unchanged index names. */
int change_scan_checkpoint(const struct state *state, const struct box *box,
                           const struct origin *origin, int64_t since, uint64_t room,
                           struct contents *contents, struct change_scan *scan, struct error *err)
{
    for (size_t i = 0; i < origin->repository_count; i++) {
        const struct origin_repository *repository = &origin->repositories[i];
        int result = index_state_of(box, repository->path, since) == INDEX_WRITTEN
                         ? list_newly_tracked(state, box, repository, &scan->index)
                         : 0;
        if (error_is_shortage(result))
            return fail(err, result, "cannot read the index of box %s: %m", box->name);
    }
    changes_sort_distinct(&scan->index);
    const struct change_scan_request request = { CHANGE_SCAN_CHECKPOINT, .room = room };
    return change_scan_files(box, request, contents, scan, err);
}

bool change_scan_sees_git_used(const struct box *box)
{
    bool had_git = faccessat(box->fd, LENT_FOLDER, F_OK, 0) == 0;
    AUTO_CLOSE int git = open_beneath(box->fd, COPY_FOLDER "/.git", O_PATH | O_NOFOLLOW);
    return had_git ? index_state_of(box, "", 0) != INDEX_AS_AT_START : git != -ENOENT;
}
