/* Stores what a box's last diff showed, and finds what has changed since. */
#include "host/diff/review.h"
#include "lib/base/text.h"
#include "lib/changeset/stored.h"

#define LAST_DIFF_FORMAT 3
#define SHOWN_COMMITS_FORMAT 1

struct last_diff {
    int64_t time;
    bool with_ignored;
    struct changes changes;
    struct object_id head;
    bool has_head;  /* false for format 1 */
    char *proposal; /* as proposal_text gives it */
};

static void last_diff_free(struct last_diff *last)
{
    changes_free(&last->changes);
    free(last->proposal);
}

static int last_diff_save(const struct box *box, const struct last_diff *last, struct error *err)
{
    AUTO_BUF struct buf bytes = stored_begin(last->has_head ? LAST_DIFF_FORMAT : 1);
    buf_put_u64(&bytes, (uint64_t)last->time);
    buf_put_u8(&bytes, last->with_ignored);
    buf_put_changes(&bytes, &last->changes);
    if (last->has_head) {
        buf_put_string(&bytes, last->head.text);
        buf_put_string(&bytes, last->proposal);
    }
    return stored_write(box->fd, LAST_DIFF_FILE, &bytes, SURVIVES_KILL, err);
}

/* Gives 0 if there has been no diff, and otherwise 1. */
static int last_diff_load(const struct box *box, struct last_diff *last, struct error *err)
{
    AUTO_BUF struct buf bytes = { 0 };
    struct reader fields;
    int result = stored_read(box->fd, LAST_DIFF_FILE, LAST_DIFF_FORMAT, &bytes, &fields, err);
    if (result < 0)
        return result == -ENOENT ? 0 : result;
    last->time = (int64_t)reader_u64(&fields);
    last->with_ignored = reader_u8(&fields);
    reader_changes(&fields, &last->changes);
    last->has_head = result > 1;
    if (last->has_head)
        last->head = object_id_in(reader_string(&fields, OBJECT_ID_MAX));
    if (!(last->proposal = strdup(result > 2 ? reader_string(&fields, SIZE_MAX) : "")))
        return fail_memory(err);
    if (stored_finish(&fields, LAST_DIFF_FILE, err) < 0)
        return fail_advising(err, "`cordon diff %s` writes it again", box->name);
    return 1;
}

static char *proposal_text(const struct proposal *proposal)
{
    return proposal->title ? text_format("%s\n%s", proposal->title, proposal->body) : strdup("");
}

int review_save_last_diff(const struct review *review, struct error *err)
{
    AUTO(last_diff_free) struct last_diff old = { 0 };
    /* A damaged file is replaced, but not one that a newer Cordon wrote. */
    if (last_diff_load(review->box, &old, err) == -ENOTSUP)
        return -ENOTSUP;
    AUTO_FREE char *proposal = proposal_text(&review->proposal);
    if (!proposal)
        return fail_memory(err);
    const struct last_diff last = { review->time,
                                    review->with_ignored,
                                    review->scan.changes,
                                    object_id_in(review->scan.head),
                                    true,
                                    proposal };
    TRY(last_diff_save(review->box, &last, err));
    return shown_commits_add(review->box, review->digest.text, err);
}

int review_refuse_stale_branch(const struct review *review, struct error *err)
{
    AUTO(last_diff_free) struct last_diff last = { 0 };
    TRY(last_diff_load(review->box, &last, err));
    const char *name = review->box->name;
    AUTO_FREE char *proposal = proposal_text(&review->proposal);
    if (last.proposal && !(proposal && text_equal(proposal, last.proposal)))
        return fail(
            err, -ESTALE,
            "the proposal of box %s has changed since its last diff; read `cordon diff %s` again",
            name, name);
    if (!last.has_head || text_equal(last.head.text, review->scan.head))
        return 0;
    return fail(err, -ESTALE,
                "the HEAD of box %s has moved since its last diff; read `cordon diff %s --commits` "
                "and `cordon diff %s` again",
                name, name, name);
}

int last_diff_add(const struct box *box, struct changes *taken, struct error *err)
{
    AUTO(last_diff_free) struct last_diff last = { 0 };
    int result = last_diff_load(box, &last, err);
    if (result <= 0)
        return result;
    if (changes_overlay(taken, &last.changes) < 0 || changes_move(&last.changes, taken) < 0)
        return fail_memory(err);
    return last_diff_save(box, &last, err);
}

static bool was_shown(const struct last_diff *last, const struct change *change)
{
    const struct change *shown = changes_find(&last->changes, change->path);
    if (shown)
        return shown->omission == change->omission &&
               (change->omission || version_equal(&shown->after, &change->after));
    /* The last diff only counted ignored files, so check that this file is older than that diff. */
    return (change->flags & CHANGE_IGNORED) && !last->with_ignored &&
           change->after.ctime <= last->time;
}

static bool is_accounted_for(const struct review *review, const struct change *shown)
{
    const struct change *applied = changes_find(&review->history.applied, shown->path);
    return changes_find(&review->scan.changes, shown->path) ||
           (applied && version_equal(&applied->after, &shown->after)) ||
           ((shown->flags & CHANGE_IGNORED) && !review->with_ignored);
}

int review_find_unreviewed(struct review *review, struct strlist *paths, struct error *err)
{
    AUTO(last_diff_free) struct last_diff last = { 0 };
    int result = last_diff_load(review->box, &last, err);
    if (result <= 0)
        return result;
    const struct changes *changes = &review->scan.changes;
    for (struct change *at = changes->items; at && at < changes->items + changes->count; at++) {
        const struct change *shown = changes_find(&last.changes, at->path);
        if (shown && (shown->omission == OMITTED_DISK || shown->omission == OMITTED_LINES))
            at->omission = shown->omission;
        if (!was_shown(&last, at) && at->omission != OMITTED_DISK)
            strlist_add(paths, at->path);
    }
    for (EACH_CHANGE(shown, &last.changes))
        if (!is_accounted_for(review, shown))
            strlist_add(paths, shown->path);
    return paths->failed ? fail_memory(err) : 0;
}

int shown_commits_load(const struct box *box, struct strlist *heads, struct error *err)
{
    AUTO_BUF struct buf bytes = { 0 };
    struct reader fields;
    int result =
        stored_read(box->fd, SHOWN_COMMITS_FILE, SHOWN_COMMITS_FORMAT, &bytes, &fields, err);
    if (result < 0)
        return result == -ENOENT ? 0 : result;
    reader_strlist(&fields, heads);
    return stored_finish(&fields, SHOWN_COMMITS_FILE, err);
}

int shown_commits_add(const struct box *box, const char *head, struct error *err)
{
    AUTO_STRLIST struct strlist heads = { 0 };
    /* A damaged file is replaced, as the last diff is. */
    int result = shown_commits_load(box, &heads, err);
    if (result == -ENOTSUP || (result == 0 && strlist_has(&heads, head)))
        return result;
    if (strlist_add(&heads, head) < 0)
        return fail_memory(err);
    AUTO_BUF struct buf bytes = stored_begin(SHOWN_COMMITS_FORMAT);
    buf_put_strlist(&bytes, &heads);
    return stored_write(box->fd, SHOWN_COMMITS_FILE, &bytes, SURVIVES_KILL, err);
}
