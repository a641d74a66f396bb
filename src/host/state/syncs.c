#include "host/state/syncs.h"

#include "lib/changeset/stored.h"

#define SYNC_FORMAT 1

void syncs_free(struct syncs *syncs)
{
    for (size_t i = 0; i < syncs->count; i++)
        changes_free(&syncs->items[i].changes);
    free(take_ptr(&syncs->items));
}

int sync_record_add(int box_dir, const struct changes *changes, struct origin *origin,
                    struct error *err)
{
    AUTO_BUF struct buf bytes = stored_begin(SYNC_FORMAT);
    buf_put_u32(&bytes, origin->sync);
    buf_put_changes(&bytes, changes);
    origin->sync = (uint32_t)numbered_count(box_dir, SYNC_RECORD_PREFIX) + 1;
    TRY(origin_prepare(box_dir, origin, err));
    return stored_write(box_dir, numbered(SYNC_RECORD_PREFIX, origin->sync).text, &bytes,
                        SURVIVES_POWER_LOSS, err);
}

static int load_next(struct syncs *syncs, struct error *err)
{
    AUTO_BUF struct buf bytes = { 0 };
    struct reader fields;
    const struct short_name name = numbered(SYNC_RECORD_PREFIX, syncs->count + 1);
    TRY(stored_read(syncs->box_dir, name.text, SYNC_FORMAT, &bytes, &fields, err));
    struct sync_record *record = ARRAY_APPEND(syncs->items, syncs->count);
    if (!record)
        return fail_memory(err);
    record->parent = reader_u32(&fields);
    reader_changes(&fields, &record->changes);
    fields.failed |= record->parent >= syncs->count;
    return stored_finish(&fields, name.text, err);
}

static int find(struct syncs *syncs, uint32_t number, const struct sync_record **record,
                struct error *err)
{
    while (syncs->count < number)
        TRY(load_next(syncs, err));
    *record = &syncs->items[number - 1];
    return 0;
}

int syncs_sum(struct syncs *syncs, uint32_t number, struct changes *sum, struct error *err)
{
    for (const struct sync_record *record; number > 0; number = record->parent) {
        AUTO_CHANGES struct changes older = { 0 };
        TRY(find(syncs, number, &record, err));
        for (EACH_CHANGE(at, &record->changes))
            if (!changes_find(sum, at->path) && !changes_add_copy(&older, at))
                return fail_memory(err);
        if (changes_overlay(sum, &older) < 0)
            return fail_memory(err);
    }
    return 0;
}

int syncs_drop_changed(struct syncs *syncs, uint32_t one, uint32_t other, struct changes *list,
                       struct error *err)
{
    while (one != other && list->count > 0) {
        uint32_t *later = one > other ? &one : &other;
        const struct sync_record *record;
        TRY(find(syncs, *later, &record, err));
        *later = record->parent;
        size_t kept = 0;
        for (size_t i = 0; i < list->count; i++) {
            if (changes_find(&record->changes, list->items[i].path))
                free(list->items[i].path);
            else
                list->items[kept++] = list->items[i];
        }
        list->count = kept;
    }
    return 0;
}
