#include "host/state/removal.h"

#include "host/state/trash.h"
#include "host/state/workspace_lock.h"

int workspace_trash(const struct state *state, struct box *box, struct error *err)
{
    AUTO(workspace_unlock) struct workspace_lock lock = WORKSPACE_LOCK_INIT;
    TRY(workspace_lock_to_remove(state, box, &lock, err));
    return trash_put(state, box, err);
}

/* The copy is renamed first, so that no apply can mistake a partly deleted copy for the box's own
 * deletions. */
static int destroy(const struct state *state, struct box *box, struct workspace_lock *lock,
                   struct error *err)
{
    if (renameat(box->fd, COPY_FOLDER, box->fd, DISCARDED_FOLDER) == 0)
        close_fd(&lock->fd);
    return box_destroy(state, box, err);
}

/* A failure to lock is ignored: a box must always be removable. */
int workspace_discard(const struct state *state, struct box *box, struct error *err)
{
    AUTO(workspace_unlock) struct workspace_lock lock = WORKSPACE_LOCK_INIT;
    workspace_lock_to_remove(state, box, &lock, err);
    return destroy(state, box, &lock, err);
}

int workspace_discard_if_settled(const struct state *state, struct box *box, struct error *err)
{
    AUTO(workspace_unlock) struct workspace_lock lock = WORKSPACE_LOCK_INIT;
    if (workspace_lock_to_remove(state, box, &lock, err) == -EINPROGRESS)
        return -EINPROGRESS;
    return destroy(state, box, &lock, err);
}
