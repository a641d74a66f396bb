/* The walk's part in a checkpoint. It compares the box's files, those in .git too, with the last
 * checkpoint and not with the base. The box may be running, so a file that changes while it is read
 * is left to the next checkpoint. */
#include "confined/changes/walk.h"
#include "host/state/checkpoints.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

static int by_content(const void *one, const void *other)
{
    return memcmp(((const struct version *)one)->hash, ((const struct version *)other)->hash,
                  HASH_BYTES);
}

static int note_stored(struct walk *walk, const struct version *version)
{
    struct version *noted = version->pack ? ARRAY_APPEND(walk->stored, walk->stored_count) : NULL;
    if (noted)
        *noted = *version;
    return noted || !version->pack ? 0 : -ENOMEM;
}

/* A file written in the same tick of the clock as it was read may have changed since, with no sign
 * in its times. */
static void distrust_recent(struct changes *list, int64_t time)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].after.ctime >= time)
            list->items[i].after.inode = 0;
}

int checkpoint_load_last(struct walk *walk, int box_dir, struct error *err)
{
    AUTO(checkpoints_free) struct checkpoints all = { 0 };
    AUTO_CHANGES struct changes sum = { 0 };
    TRY(checkpoints_load(box_dir, &all, err));
    distrust_recent(&walk->base, walk->base_time);
    int result = 0;
    for (size_t i = 0; result == 0 && i < all.count; i++) {
        struct changes *list = &all.items[i].changes;
        distrust_recent(list, i == 0 ? walk->base_time : all.items[i].time);
        for (EACH_CHANGE(at, list))
            result = result ?: note_stored(walk, &at->before) ?: note_stored(walk, &at->after);
        result = result ?: changes_overlay(&sum, list);
    }
    if (walk->stored_count > 0)
        qsort(walk->stored, walk->stored_count, sizeof *walk->stored, by_content);
    return result < 0 || changes_overlay(&walk->base, &sum) < 0 ? fail_memory(err) : 0;
}

static bool has_unignored_in(const struct changes *list, const char *folder)
{
    const struct changes inside = changes_beneath(list, folder);
    for (EACH_CHANGE(at, &inside))
        if (version_has_content(&at->after) && !(at->flags & CHANGE_IGNORED))
            return true;
    return false;
}

bool checkpoint_enters_ignored(const struct walk *walk)
{
    return has_unignored_in(&walk->base, walk->path) || has_unignored_in(&walk->index, walk->path);
}

/* Large files leave some room for the small ones, which are more likely to be the work. */
static enum omission why_unheld(const struct walk *walk, const struct walk_file *now)
{
    uint64_t size = now->version.size, room = walk->request.room;
    if (size > FILE_SIZE_MAX)
        return OMITTED_LARGE;
    if (size > now->allocated + HOLES_MAX)
        return OMITTED_SPARSE;
    return walk->contents.new_size + size > (size > MIB ? room - room / 8 : room) ? OMITTED_DISK
                                                                                  : NOT_OMITTED;
}

/* Content that is stored already, as after a rename or a rewind, is not stored again. */
static int store(struct walk *walk, const struct version *last, struct walk_file *now)
{
    struct version *version = &now->version;
    uint64_t end = walk->contents.new_size;
    int result = contents_capture_delta(&walk->contents, now->dir, now->name, last, version)
                     ?: contents_capture(&walk->contents, now->dir, now->name, version);
    const struct version *twin = last->pack && version_same_content(last, version) ? last : NULL;
    if (!twin && walk->stored_count > 0)
        twin = bsearch(version, walk->stored, walk->stored_count, sizeof *twin, by_content);
    if (result < 0 || twin)
        walk->contents.new_size = end;
    if (twin) {
        version->pack = twin->pack;
        version->offset = twin->offset;
    }
    return result < 0 ? result : 0;
}

/* Gives 1 if the file is as the last checkpoint has it. A file that it could not hold is
 * listed again only once it can be held. */
static int is_as_last(const struct version *last, struct walk_file *now, enum omission omission)
{
    if (!version_is_held(last))
        return omission && version_git_mode(last) == version_git_mode(&now->version);
    if (version_same_stamp(last, &now->version))
        return 1;
    if (!last->mode || last->size != now->version.size)
        return 0;
    return contents_capture(NULL, now->dir, now->name, &now->version)
               ?: version_identical(last, &now->version);
}

int checkpoint_compare(struct walk *walk, const struct change *entry, struct walk_file *now,
                       bool ignored)
{
    static const struct version nothing;
    const struct version *last = entry ? &entry->after : &nothing;
    const struct change *tracked = ignored ? changes_find(&walk->index, walk->path) : NULL;
    if (ignored && !(tracked && tracked->after.mode))
        return 0;
    /* A file that git has begun to track is listed even if unchanged, to be held from now on. */
    bool was_ignored = entry && (entry->flags & CHANGE_IGNORED);
    enum omission omission = now ? why_unheld(walk, now) : NOT_OMITTED;
    int result = now && !was_ignored ? is_as_last(last, now, omission) : 0;
    if (result == 0 && now && !omission)
        result = store(walk, last, now) ?: !was_ignored && version_identical(last, &now->version);
    if (result != 0)
        return result > 0 || result == -ESTALE ? 0 : walk_fail(walk, result);
    struct change *change = NULL;
    TRY(walk_count(walk, false, &change));
    change->before = *last;
    change->after = now ? now->version : nothing;
    change->omission = omission;
    return 0;
}
