#include "host/state/workspace_lock.h"

#include "host/state/file_key.h"
#include "lib/base/folder.h"

#include <string.h>
#include <sys/file.h>

void workspace_unlock(struct workspace_lock *lock)
{
    close_fd(&lock->fd);
    close_fd(&lock->dir);
    close_fd(&lock->hold);
}

static int lock_workspace(const struct state *state, const char *workspace,
                          struct workspace_lock *lock, struct error *err)
{
    char path[64];
    snprintf(path, sizeof path, "workspaces/%s", workspace_key(workspace).text);
    lock->dir = state_folder(state, path, err);
    TRY(lock->dir);
    lock->fd = file_lock(lock->dir, "lock");
    return lock->fd < 0 ? fail(err, lock->fd, "cannot lock %s/%s: %m", state->path, path) : 0;
}

/* The box's folder is always locked before the workspace, so that two commands cannot deadlock. */
static int lock_box_and_workspace(const struct state *state, const struct box *box, int kind,
                                  struct workspace_lock *lock, struct error *err)
{
    lock->hold = open_beneath(box->fd, ".", O_RDONLY | O_DIRECTORY);
    if (lock->hold >= 0)
        TEMP_FAILURE_RETRY(flock(lock->hold, kind));
    AUTO_CLOSE int listed = lock->hold < 0 ? lock->hold : box_folder_open(state, box->id);
    if (listed == -ENOENT)
        return fail(err, listed, "box %s has just been removed", box->name);
    if (listed < 0)
        return fail(err, listed, "cannot open box %s: %m", box->name);
    if (kind == LOCK_EX && box_is_blank(box))
        return 0;
    return lock_workspace(state, box->workspace, lock, err);
}

bool box_is_blank(const struct box *box)
{
    return !box->has_snapshot && folder_is_empty(box->fd, COPY_FOLDER) == 1;
}

bool journal_is_pending(const struct workspace_lock *lock)
{
    return faccessat(lock->dir, JOURNAL_FILE, F_OK, 0) == 0;
}

static int refuse_interrupted(const struct box *box, const struct workspace_lock *lock,
                              struct error *err)
{
    if (!journal_is_pending(lock))
        return 0;
    return fail(err, -EINPROGRESS, "an apply in %s was interrupted; `cordon diff %s` settles it",
                box->workspace, box->name);
}

int workspace_lock(const struct state *state, const struct box *box, struct workspace_lock *lock,
                   struct error *err)
{
    return lock_box_and_workspace(state, box, LOCK_SH, lock, err)
               ?: refuse_interrupted(box, lock, err);
}

int workspace_lock_to_remove(const struct state *state, const struct box *box,
                             struct workspace_lock *lock, struct error *err)
{
    return lock_box_and_workspace(state, box, LOCK_EX, lock, err)
               ?: refuse_interrupted(box, lock, err);
}

int workspace_lock_to_recover(const struct state *state, const struct box *box,
                              struct workspace_lock *lock, struct error *err)
{
    return lock_box_and_workspace(state, box, LOCK_SH, lock, err);
}

static int journal_move(const struct workspace_lock *from, const struct workspace_lock *to)
{
    static const char *const names[] = { MOVING_FILE, JOURNAL_FILE };
    if (!journal_is_pending(from))
        return 0;
    if (journal_is_pending(to))
        return -EEXIST;
    for (size_t i = 0; i < COUNT(names); i++)
        if (renameat(from->dir, names[i], to->dir, names[i]) < 0 && errno != ENOENT)
            return last_errno();
    return 0;
}

int workspace_move_journal(const struct state *state, const char *from, const char *to,
                           struct error *err)
{
    AUTO(workspace_unlock) struct workspace_lock old = WORKSPACE_LOCK_INIT;
    AUTO(workspace_unlock) struct workspace_lock new = WORKSPACE_LOCK_INIT;
    /* Both locks are taken in a fixed order, so that two moves cannot deadlock. */
    bool is_first = strcmp(from, to) < 0;
    TRY(lock_workspace(state, is_first ? from : to, is_first ? &old : &new, err));
    TRY(lock_workspace(state, is_first ? to : from, is_first ? &new : &old, err));
    int result = journal_move(&old, &new);
    return result < 0 ? fail(err, result, "cannot move the journal of %s: %m", from) : 0;
}

int box_folder_open(const struct state *state, const char *id)
{
    AUTO_CLOSE int boxes = open_beneath(state->fd, BOXES_FOLDER, O_PATH | O_DIRECTORY);
    return id[0] ? open_beneath(boxes, id, O_RDONLY | O_DIRECTORY) : -ENOENT;
}

/* The lock file holds the box's id, as a hint only: content is shared only if its hash matches. */
int workspace_last_box(const struct state *state, const struct workspace_lock *lock)
{
    char id[BOX_ID_LENGTH + 1] = { 0 };
    return pread(lock->fd, id, BOX_ID_LENGTH, 0) < 0 ? last_errno() : box_folder_open(state, id);
}

void workspace_set_last_box(const struct workspace_lock *lock, const struct box *box)
{
    (void)!pwrite(lock->fd, box->id, BOX_ID_LENGTH, 0);
}
