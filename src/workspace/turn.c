#include "workspace/turn.h"

#include "base/text.h"
#include "workspace/journal.h"

#include <sodium.h>

void turn_end(struct turn *turn)
{
    close_fd(&turn->lock);
    close_fd(&turn->dir);
}

int turn_take(const struct state *state, const struct box *box, struct turn *turn,
              struct error *err)
{
    uint8_t hash[crypto_generichash_BYTES_MIN];
    char key[2 * sizeof hash + 1], path[sizeof key + 16];
    crypto_generichash(hash, sizeof hash, (const uint8_t *)box->workspace, strlen(box->workspace),
                       NULL, 0);
    snprintf(path, sizeof path, "workspaces/%s",
             sodium_bin2hex(key, sizeof key, hash, sizeof hash));
    turn->dir = state_folder(state, path, err);
    TRY(turn->dir);
    turn->lock = file_lock(turn->dir, "lock");
    if (turn->lock < 0)
        return fail(err, turn->lock, "cannot lock %s/%s: %m", state->path, path);
    int result = journal_recover(state, box->workspace, turn, err);
    turn->finished_undo = result == 1;
    return result < 0 ? result : 0;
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
