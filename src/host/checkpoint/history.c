/* Lists a box's checkpoints, finds one by its number, and compares two. */
#include "host/checkpoint/checkpoint.h"
#include "lib/base/units.h"

/* Without the lock, thinning may remove a checkpoint while the list is being read. */
static int load_unlocked(const struct box *box, struct checkpoints *all, struct error *err)
{
    if (checkpoints_load(box->fd, all, err) == 0)
        return 0;
    checkpoints_free(all);
    return checkpoints_load(box->fd, all, err);
}

int checkpoints_list(const struct box *box, json_t **rows, struct error *err)
{
    AUTO(checkpoints_free) struct checkpoints all = { 0 };
    AUTO_JSON *listed = json_array();
    TRY(load_unlocked(box, &all, err));
    all.items[0].time = box->copied * 1000;
    for (const struct checkpoint *at = all.items; at < all.items + all.count; at++) {
        json_t *row = json_pack("{s:I, s:I, s:o, s:I}", "number", (json_int_t)at->number, "time",
                                (json_int_t)(at->time / NANOSECONDS_PER_SECOND), "label",
                                json_lossy(at->label && at->label[0] ? at->label : NULL), "files",
                                (json_int_t)at->files);
        if (json_array_append_new(listed, row) < 0)
            return fail_memory(err);
    }
    *rows = take_ptr(&listed);
    return 0;
}

static int fail_unknown(const struct box *box, const struct checkpoints *all, const char *text,
                        struct error *err)
{
    AUTO_BUF struct buf known = { 0 };
    for (size_t first = 0, last; first < all->count; first = last + 1) {
        for (last = first; last + 1 < all->count;)
            if (all->items[last + 1].number == all->items[last].number + 1)
                last++;
            else
                break;
        /* A short run is spelt out. */
        last = last - first < 10 ? first : last;
        buf_printf(&known, "%s%u", first ? ", " : "", all->items[first].number);
        if (last > first)
            buf_printf(&known, " to %u", all->items[last].number);
    }
    return fail(err, -EDOM,
                "box %s has no checkpoint %.40s; it has %.800s (see `cordon history %s`)",
                box->name, text, buf_text(&known), box->name);
}

int checkpoint_find(const struct box *box, const struct checkpoints *all, uint32_t number,
                    struct error *err)
{
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i].number == number)
            return (int)i;
    return fail_unknown(box, all, numbered("", number).text, err);
}

int checkpoint_parse(const struct box *box, const char *text, uint32_t *number, struct error *err)
{
    AUTO(checkpoints_free) struct checkpoints all = { 0 };
    uint64_t parsed;
    TRY(load_unlocked(box, &all, err));
    if (parse_number(text, INT32_MAX, &parsed) < 0)
        return fail_unknown(box, &all, text, err);
    *number = (uint32_t)parsed;
    TRY(checkpoint_find(box, &all, *number, err));
    return 0;
}

int checkpoint_review(const struct state *state, const struct box *box, uint32_t from, uint32_t to,
                      struct draft *draft, struct error *err)
{
    AUTO(workspace_unlock) struct workspace_lock lock = WORKSPACE_LOCK_INIT;
    AUTO_CHANGES struct changes sum = { 0 };
    TRY(workspace_lock(state, box, &lock, err));
    TRY(draft_begin(state, box, &(struct checkpoint_request){ .disk_limit = UINT64_MAX }, draft,
                    err));
    int first = checkpoint_find(box, &draft->all, from, err);
    TRY(first);
    int second = to == CHECKPOINT_NOW ? draft_scan(draft, err) ?: (int)draft->all.count - 1
                                      : checkpoint_find(box, &draft->all, to, err);
    TRY(second);
    if (checkpoints_compare(&draft->all, (size_t)first, (size_t)second, &sum) < 0)
        return fail_memory(err);
    struct review *review = &draft->review;
    for (struct change *at = sum.items; at && at < sum.items + sum.count; at++) {
        if (!version_is_held(&at->before) || !version_is_held(&at->after))
            at->omission = OMITTED_UNHELD;
        if (change_is_shown(at) && !changes_add_copy(&review->scan.changes, at))
            return fail_memory(err);
    }
    review->hold = take_fd(&lock.hold);
    return review_set_digest(review, err);
}
