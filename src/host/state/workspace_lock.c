#include "host/state/workspace_lock.h"

#include "host/apply/journal.h"
#include "lib/base/listing.h"
#include "lib/base/text.h"

#include <sodium.h>
#include <sys/file.h>

void turn_end(struct turn *turn)
{
    close_fd(&turn->lock);
    close_fd(&turn->dir);
    close_fd(&turn->hold);
}

static int lock_workspace(const struct state *state, const char *workspace, struct turn *turn,
                          struct error *err)
{
    uint8_t hash[crypto_generichash_BYTES_MIN];
    char key[2 * sizeof hash + 1], path[sizeof key + 16];
    crypto_generichash(hash, sizeof hash, (const uint8_t *)workspace, strlen(workspace), NULL, 0);
    snprintf(path, sizeof path, "workspaces/%s",
             sodium_bin2hex(key, sizeof key, hash, sizeof hash));
    turn->dir = state_folder(state, path, err);
    TRY(turn->dir);
    turn->lock = file_lock(turn->dir, "lock");
    return turn->lock < 0 ? fail(err, turn->lock, "cannot lock %s/%s: %m", state->path, path) : 0;
}

/* The box's lock always comes before the workspace's. */
static int take(const struct state *state, const struct box *box, int kind, struct turn *turn,
                struct error *err)
{
    turn->hold = open_beneath(box->fd, ".", O_RDONLY | O_DIRECTORY);
    if (turn->hold >= 0)
        TEMP_FAILURE_RETRY(flock(turn->hold, kind));
    AUTO_CLOSE int listed = turn->hold < 0 ? turn->hold : box_folder_open(state, box->id);
    if (listed == -ENOENT)
        return fail(err, listed, "box %s has just been removed", box->name);
    if (listed < 0)
        return fail(err, listed, "cannot open box %s: %m", box->name);
    /* A box that began empty and has written nothing shares nothing with its workspace. */
    if (kind == LOCK_EX && !box->has_snapshot && folder_is_empty(box->fd, COPY_FOLDER) == 1)
        return 0;
    TRY(lock_workspace(state, box->workspace, turn, err));
    int result = journal_recover(state, box->workspace, turn, err);
    turn->finished_undo = result == 1;
    return result < 0 ? result : 0;
}

int turn_take(const struct state *state, const struct box *box, struct turn *turn,
              struct error *err)
{
    return take(state, box, LOCK_SH, turn, err);
}

int turn_take_to_remove(const struct state *state, const struct box *box, struct turn *turn,
                        struct error *err)
{
    return take(state, box, LOCK_EX, turn, err);
}

int turn_move_journal(const struct state *state, const char *from, const char *to,
                      struct error *err)
{
    AUTO(turn_end) struct turn old = TURN_INIT;
    AUTO(turn_end) struct turn new = TURN_INIT;
    /* In one order, so that two moves cannot wait for each other. */
    bool is_first = strcmp(from, to) < 0;
    TRY(lock_workspace(state, is_first ? from : to, is_first ? &old : &new, err));
    TRY(lock_workspace(state, is_first ? to : from, is_first ? &new : &old, err));
    int result = journal_move(&old, &new);
    return result < 0 ? fail(err, result, "cannot move the journal of %s: %m", from) : 0;
}

int box_folder_open(const struct state *state, const char *id)
{
    AUTO_CLOSE int boxes = open_beneath(state->fd, "boxes", O_PATH | O_DIRECTORY);
    return id[0] ? open_beneath(boxes, id, O_RDONLY | O_DIRECTORY) : -ENOENT;
}

/* The lock file holds the id. It is only a hint: nothing is shared unless its hash agrees. */
int turn_earlier_box(const struct state *state, const struct turn *turn)
{
    char id[BOX_ID_LENGTH + 1] = { 0 };
    return pread(turn->lock, id, BOX_ID_LENGTH, 0) < 0 ? last_errno() : box_folder_open(state, id);
}

void turn_note_box(const struct turn *turn, const struct box *box)
{
    (void)!pwrite(turn->lock, box->id, BOX_ID_LENGTH, 0);
}
