#include "host/state/checkpoints.h"

#include "lib/base/box_folder.h"
#include "lib/base/folder.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/changeset/stored.h"

#include <stdio.h>
#include <string.h>

#define CHECKPOINT_FORMAT 1
#define NUMBER_DIGITS 10

struct number_name {
    char text[NUMBER_DIGITS + 1];
};

static struct number_name name_of(uint32_t number)
{
    struct number_name name;
    snprintf(name.text, sizeof name.text, "%u", number);
    return name;
}

void checkpoint_free(struct checkpoint *checkpoint)
{
    free(take_ptr(&checkpoint->label));
    changes_free(&checkpoint->changes);
}

void checkpoints_free(struct checkpoints *all)
{
    for (size_t i = 0; i < all->count; i++)
        checkpoint_free(&all->items[i]);
    free(all->items);
    *all = (struct checkpoints){ 0 };
}

int checkpoint_save(int dir, const struct checkpoint *checkpoint, struct error *err)
{
    AUTO_BUF struct buf bytes = stored_begin(CHECKPOINT_FORMAT);
    buf_put_u32(&bytes, checkpoint->previous);
    buf_put_u64(&bytes, (uint64_t)checkpoint->time);
    buf_put_u8(&bytes, checkpoint->is_timed);
    buf_put_string(&bytes, checkpoint->label);
    buf_put_u32(&bytes, checkpoint->sync);
    buf_put_u32(&bytes, checkpoint->files);
    buf_put_changes(&bytes, &checkpoint->changes);
    /* Checkpoint 0 is part of a new box, none of which is synced to the disk. */
    return stored_write(dir, name_of(checkpoint->number).text, &bytes,
                        checkpoint->number ? SURVIVES_POWER_LOSS : SURVIVES_KILL, err);
}

void checkpoint_unlink(int dir, uint32_t number)
{
    unlinkat(dir, name_of(number).text, 0);
}

static int load_one(int dir, struct checkpoint *checkpoint, struct error *err)
{
    AUTO_BUF struct buf bytes = { 0 };
    struct reader fields;
    const struct number_name name = name_of(checkpoint->number);
    TRY(stored_read(dir, name.text, CHECKPOINT_FORMAT, &bytes, &fields, err));
    checkpoint->previous = reader_u32(&fields);
    checkpoint->time = (int64_t)reader_u64(&fields);
    checkpoint->is_timed = reader_u8(&fields);
    checkpoint->label = strdup(reader_string(&fields, SIZE_MAX));
    checkpoint->sync = reader_u32(&fields);
    checkpoint->files = reader_u32(&fields);
    reader_changes_with_git(&fields, &checkpoint->changes);
    fields.failed |= checkpoint->number > 0 && checkpoint->previous >= checkpoint->number;
    return checkpoint->label ? stored_finish(&fields, name.text, err) : fail_memory(err);
}

/* The folder also holds packs, whose names are longer than any number. */
int checkpoints_newest(int box_dir)
{
    AUTO_CLOSE int dir = open_beneath(box_dir, CHECKPOINTS_FOLDER, O_PATH | O_DIRECTORY);
    AUTO_STRLIST struct strlist names = { 0 };
    TRY(dir == -ENOENT ? 0 : dir < 0 ? dir : folder_list(dir, &names));
    uint64_t newest = 0, number;
    for (size_t i = 0; i < names.count; i++)
        if (strlen(names.items[i]) <= NUMBER_DIGITS &&
            parse_number(names.items[i], INT32_MAX, &number) == 0 && number > newest)
            newest = number;
    return (int)newest;
}

/* Follows `previous` back from the newest, and so passes over a file that thinning has not yet
 * removed. */
int checkpoints_load(int box_dir, struct checkpoints *all, struct error *err)
{
    AUTO_CLOSE int dir = open_beneath(box_dir, CHECKPOINTS_FOLDER, O_PATH | O_DIRECTORY);
    int newest = checkpoints_newest(box_dir);
    if (newest < 0)
        return fail(err, newest, "cannot list the checkpoints: %m");
    uint32_t number = (uint32_t)newest;
    for (bool is_done = false; !is_done; number = all->items[all->count - 1].previous) {
        struct checkpoint *checkpoint = ARRAY_APPEND(all->items, all->count);
        if (!checkpoint)
            return fail_memory(err);
        checkpoint->number = number;
        is_done = number == 0;
        all->lacks_first_git = is_done && faccessat(dir, name_of(0).text, F_OK, 0) < 0;
        if (!all->lacks_first_git && load_one(dir, checkpoint, err) < 0)
            return fail_within(err, "checkpoint %u", number);
    }
    for (size_t i = 0; i < all->count / 2; i++)
        SWAP(all->items[i], all->items[all->count - 1 - i]);
    return 0;
}

int changes_continue(struct changes *sum, const struct changes *later)
{
    AUTO_CHANGES struct changes copy = { 0 };
    for (EACH_CHANGE(at, later)) {
        const struct change *earlier = changes_find(sum, at->path);
        struct change *added = changes_add_copy(&copy, at);
        if (!added)
            return -ENOMEM;
        added->before = (earlier ?: at)->before;
    }
    return changes_overlay(sum, &copy);
}

int checkpoints_compare(const struct checkpoints *all, size_t from, size_t to, struct changes *sum)
{
    bool goes_back = to < from;
    AUTO_CHANGES struct changes touched = { 0 };
    for (size_t i = (goes_back ? to : from) + 1; i <= (goes_back ? from : to); i++)
        TRY(changes_continue(&touched, &all->items[i].changes));
    for (EACH_CHANGE(at, &touched))
        if (!version_identical(&at->before, &at->after) &&
            !changes_add(sum, at->path, goes_back ? &at->after : &at->before,
                         goes_back ? &at->before : &at->after))
            return -ENOMEM;
    return 0;
}

bool version_is_held(const struct version *version)
{
    return !version->mode || version->pack;
}

/* A lock would outlive the git that took it, and other work trees lie outside the checkpoint. */
bool checkpoint_skips_in_git(const char *path)
{
    return (text_ends_with(path, ".lock") && !strstr(path, ".git/filtered/")) ||
           text_ends_with(path, ".git/worktrees");
}

bool change_is_shown(const struct change *change)
{
    return path_is_plain(change->path) && !version_equal(&change->before, &change->after);
}
