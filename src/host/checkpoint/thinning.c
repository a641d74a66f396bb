/* Drops timed checkpoints as they age, and frees the contents that only they used. */
#include "host/checkpoint/checkpoint.h"
#include "lib/base/folder.h"
#include "lib/base/text.h"

/* Neighbours may be as far apart as this share of their age: some 60 checkpoints for a week. */
#define AGE_SHARE 4
/* The newest ones stay even when room is short. */
#define ALWAYS_KEPT 2
#define HOLE_MIN (64 * KIB)

struct uses {
    struct version *items; /* sorted by pack and offset */
    size_t count;
};

static void uses_free(struct uses *uses)
{
    free(uses->items);
}

/* The next checkpoint takes over the changes. Saving it is what drops this one. */
static int drop(int dir, struct checkpoints *all, size_t position, struct error *err)
{
    struct checkpoint *dropped = &all->items[position], *next = dropped + 1;
    if (changes_continue(&dropped->changes, &next->changes) < 0)
        return fail_memory(err);
    SWAP(dropped->changes, next->changes);
    next->previous = dropped->previous;
    TRY(checkpoint_save(dir, next, err));
    checkpoint_unlink(dir, dropped->number);
    checkpoint_free(dropped);
    memmove(dropped, next, (--all->count - position) * sizeof *next);
    return 0;
}

static int by_place(const void *one, const void *other)
{
    const struct version *a = one, *b = other;
    return a->pack != b->pack ? (a->pack > b->pack ? 1 : -1)
                              : (a->offset > b->offset) - (a->offset < b->offset);
}

static int list_uses(const struct contents *contents, const struct checkpoints *all,
                     struct uses *uses)
{
    for (size_t i = 0; i < all->count; i++) {
        for (EACH_CHANGE(at, &all->items[i].changes)) {
            /* Two slots, because a version may need two stretches of packs. */
            if (!ARRAY_APPEND(uses->items, uses->count) || !ARRAY_APPEND(uses->items, uses->count))
                return -ENOMEM;
            TRY(contents_locate(contents, &at->after, &uses->items[uses->count - 2]));
        }
    }
    if (uses->count > 0)
        qsort(uses->items, uses->count, sizeof *uses->items, by_place);
    return 0;
}

static void punch(int pack, uint64_t from, uint64_t to)
{
    if (to >= from + HOLE_MIN)
        fallocate(pack, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)from,
                  (off_t)(to - from));
}

/* A pack with a second name is also a fork's, which may use any part of it. */
static void free_unused(int dir, const char *name, const struct uses *uses)
{
    uint64_t id = strtoull(name, NULL, 16), end = 0;
    if (!text_equal(name, pack_name(id).text))
        return;
    struct stat status;
    AUTO_CLOSE int pack = open_beneath(dir, name, O_WRONLY);
    if (fstat(pack, &status) < 0 || status.st_nlink > 1)
        close_fd(&pack);
    bool is_used = false;
    for (const struct version *use = uses->items; use && use < uses->items + uses->count; use++) {
        if (use->pack != id)
            continue;
        is_used = true;
        punch(pack, end, use->offset);
        end = use->offset + use->size > end ? use->offset + use->size : end;
    }
    if (!is_used)
        unlinkat(dir, name, 0);
    else if (pack >= 0)
        punch(pack, end, (uint64_t)status.st_size);
}

int checkpoints_thin(int dir, struct checkpoints *all, bool is_short_of_room, struct error *err)
{
    size_t count = all->count;
    int64_t now = all->items[count - 1].time;
    for (size_t i = 1; i + ALWAYS_KEPT < all->count;) {
        const struct checkpoint *at = &all->items[i];
        bool is_close = at[1].time - at[-1].time < (now - at->time) / AGE_SHARE;
        if (at->is_timed && (is_close || (is_short_of_room && all->count + 2 > count)))
            TRY(drop(dir, all, i, err));
        else
            i++;
    }
    if (all->count == count)
        return 0;
    AUTO(uses_free) struct uses uses = { 0 };
    AUTO_STRLIST struct strlist names = { 0 };
    const struct contents contents = { .dir = -1, .checkpoints = dir, .new_fd = -1 };
    int result = list_uses(&contents, all, &uses) ?: folder_list(dir, &names);
    for (size_t i = 0; result == 0 && i < names.count; i++)
        free_unused(dir, names.items[i], &uses);
    return result < 0 ? fail(err, result, "cannot free the space of old checkpoints: %m") : 0;
}
