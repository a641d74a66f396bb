/* What the last diff showed. */
#include "host/diff/review.h"
#include "lib/base/text.h"
#include "lib/changeset/stored.h"

#define SEEN_FORMAT 2

struct seen {
    int64_t time;
    bool with_ignored;
    struct changes changes;
    struct object_id head;
    bool has_head; /* false for format 1 */
};

static void seen_free(struct seen *seen)
{
    changes_free(&seen->changes);
}

static int seen_save(const struct box *box, const struct seen *seen, struct error *err)
{
    AUTO_BUF struct buf bytes = stored_begin(seen->has_head ? SEEN_FORMAT : 1);
    buf_put_u64(&bytes, (uint64_t)seen->time);
    buf_put_u8(&bytes, seen->with_ignored);
    buf_put_changes(&bytes, &seen->changes);
    if (seen->has_head)
        buf_put_string(&bytes, seen->head.text);
    return stored_write(box->fd, SEEN_FILE, &bytes, SURVIVES_KILL, err);
}

/* Gives 0 if there has been no diff, and otherwise 1. */
static int seen_load(const struct box *box, struct seen *seen, struct error *err)
{
    AUTO_BUF struct buf bytes = { 0 };
    struct reader fields;
    int result = stored_read(box->fd, SEEN_FILE, SEEN_FORMAT, &bytes, &fields, err);
    if (result < 0)
        return result == -ENOENT ? 0 : result;
    seen->time = (int64_t)reader_u64(&fields);
    seen->with_ignored = reader_u8(&fields);
    reader_changes(&fields, &seen->changes);
    seen->has_head = result > 1;
    if (seen->has_head)
        seen->head = object_id_in(reader_string(&fields, OBJECT_ID_MAX));
    if (stored_finish(&fields, SEEN_FILE, err) < 0)
        return fail_advising(err, "`cordon diff %s` writes it again", box->name);
    return 1;
}

int review_mark_seen(const struct review *review, struct error *err)
{
    AUTO(seen_free) struct seen old = { 0 };
    /* A damaged file is replaced, but not one that a newer Cordon wrote. */
    if (seen_load(review->box, &old, err) == -ENOTSUP)
        return -ENOTSUP;
    const struct seen seen = { review->time, review->with_ignored, review->scan.changes,
                               object_id_in(review->scan.head), true };
    return seen_save(review->box, &seen, err);
}

int review_refuse_moved_head(const struct review *review, struct error *err)
{
    AUTO(seen_free) struct seen seen = { 0 };
    TRY(seen_load(review->box, &seen, err));
    const char *name = review->box->name;
    if (!seen.has_head || text_equal(seen.head.text, review->scan.head))
        return 0;
    return fail(err, -ESTALE,
                "the HEAD of box %s has moved since its last diff; read `cordon diff %s --commits` "
                "and `cordon diff %s` again",
                name, name, name);
}

int seen_include(const struct box *box, struct changes *taken, struct error *err)
{
    AUTO(seen_free) struct seen seen = { 0 };
    int result = seen_load(box, &seen, err);
    if (result <= 0)
        return result;
    if (changes_overlay(taken, &seen.changes) < 0 || changes_move(&seen.changes, taken) < 0)
        return fail_memory(err);
    return seen_save(box, &seen, err);
}

static bool was_seen(const struct seen *seen, const struct change *change)
{
    const struct change *shown = changes_find(&seen->changes, change->path);
    if (shown)
        return shown->omission == change->omission &&
               (change->omission || version_equal(&shown->after, &change->after));
    /* That diff only counted it, so all that can be asked is whether it is older. */
    return (change->flags & CHANGE_IGNORED) && !seen->with_ignored &&
           change->after.ctime <= seen->time;
}

static bool is_still_so(const struct review *review, const struct change *shown)
{
    const struct change *applied = changes_find(&review->history.applied, shown->path);
    return changes_find(&review->scan.changes, shown->path) ||
           (applied && version_equal(&applied->after, &shown->after)) ||
           ((shown->flags & CHANGE_IGNORED) && !review->with_ignored);
}

int review_find_unseen(struct review *review, struct strlist *paths, struct error *err)
{
    AUTO(seen_free) struct seen seen = { 0 };
    int result = seen_load(review->box, &seen, err);
    if (result <= 0)
        return result;
    const struct changes *changes = &review->scan.changes;
    for (struct change *at = changes->items; at < changes->items + changes->count; at++) {
        const struct change *shown = changes_find(&seen.changes, at->path);
        if (shown && (shown->omission == OMITTED_DISK || shown->omission == OMITTED_LINES))
            at->omission = shown->omission;
        if (!was_seen(&seen, at) && at->omission != OMITTED_DISK)
            strlist_add(paths, at->path);
    }
    for (size_t i = 0; i < seen.changes.count; i++)
        if (!is_still_so(review, &seen.changes.items[i]))
            strlist_add(paths, seen.changes.items[i].path);
    return paths->failed ? fail_memory(err) : 0;
}
