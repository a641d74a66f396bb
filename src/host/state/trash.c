#include "host/state/trash.h"

#include "lib/base/folder.h"
#include "lib/base/text.h"

#include <sys/stat.h>

#define TRASH "trash"

static int move(const struct state *state, const struct box *box, const char *from, const char *to,
                struct error *err)
{
    AUTO_CLOSE int source = state_folder(state, from, err);
    TRY(source);
    AUTO_CLOSE int target = state_folder(state, to, err);
    TRY(target);
    if (futimens(box->fd, NULL) < 0 || renameat(source, box->id, target, box->id) < 0)
        return fail(err, -errno, "cannot move box %s to %s/%s: %m", box->name, state->path, to);
    return 0;
}

int trash_put(const struct state *state, struct box *box, struct error *err)
{
    return move(state, box, BOXES_FOLDER, TRASH, err);
}

int trash_each(const struct state *state, box_visitor *visit, void *context, struct error *err)
{
    return box_each_in(state, TRASH, visit, context, err);
}

time_t trash_time(const struct box *box)
{
    struct stat status;
    return fstat(box->fd, &status) == 0 ? status.st_mtime : time(NULL);
}

static bool was_removed_later(const struct box *box, const struct box *other)
{
    return trash_time(box) > trash_time(other);
}

int trash_find(const struct state *state, const char *word, struct box *box, struct error *err)
{
    int result = box_find_in(state, TRASH, word, was_removed_later, box, err);
    if (result == -ENOENT)
        return fail(err, result, "there is no box '%s' in the trash; `cordon restore` lists them",
                    word);
    return result;
}

/* Claims the box, so that it cannot be restored and deleted at the same time. */
static int claim(const struct state *state, struct box *box, struct error *err)
{
    AUTO_FREE char *record = text_format(TRASH "/%s/" BOX_RECORD, box->id);
    if (!record || box_claim(box, err) < 0 || faccessat(state->fd, record, F_OK, 0) < 0)
        return fail(err, -EBUSY, "another command is removing or restoring box %s", box->name);
    return 0;
}

int trash_restore(const struct state *state, struct box *box, struct error *err)
{
    AUTO(box_close) struct box other = BOX_INIT;
    AUTO_CLOSE int naming = box_lock_names(state, err);
    TRY(naming);
    TRY(claim(state, box, err));
    int result = box_find_named(state, box->name, &other, err);
    if (result == 0) {
        char name[sizeof box->name];
        snprintf(name, sizeof name, "%.50s-%s", box->name, box->id);
        text_copy(box->name, sizeof box->name, name);
        result = box_save(box, err);
    }
    return result < 0 && result != -ENOENT ? result : move(state, box, TRASH, BOXES_FOLDER, err);
}

int trash_delete(const struct state *state, struct box *box, struct error *err)
{
    TRY(claim(state, box, err));
    return box_destroy_in(state, TRASH, box, err);
}

static int delete_if_expired(void *state, struct box *box, struct error *err)
{
    if (time(NULL) - trash_time(box) > TRASH_SECONDS)
        trash_delete(state, box, err);
    return 0;
}

void trash_expire(const struct state *state)
{
    AUTO_CLOSE int trash = open_beneath(state->fd, TRASH, O_RDONLY | O_DIRECTORY);
    AUTO_STRLIST struct strlist ids = { 0 };
    if (trash < 0)
        return;
    trash_each(state, delete_if_expired, (void *)state, &(struct error){ 0 });
    folder_list(trash, &ids);
    for (size_t i = 0; i < ids.count; i++) {
        AUTO_CLOSE int folder = open_beneath(trash, ids.items[i], O_PATH | O_DIRECTORY);
        if (folder >= 0 && faccessat(folder, BOX_RECORD, F_OK, 0) < 0 && errno == ENOENT)
            tree_remove(trash, ids.items[i]);
    }
}
