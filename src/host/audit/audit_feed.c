#include "host/audit/audit_feed.h"

#define RECORDS_AT_ONCE 200

static int mark_seen(struct feed *feed, const char *id, uint64_t offset, struct error *err)
{
    int result = json_object_set_new(feed->offsets, id, json_integer((json_int_t)offset));
    return result < 0 ? fail_memory(err) : 0;
}

int feed_open(const struct state *state, struct feed *feed, struct error *err)
{
    *feed = (struct feed){ state, json_object() };
    AUTO_STRLIST struct strlist ids = { 0 };
    TRY(audit_list(state, &ids, err));
    for (size_t i = 0; i < ids.count; i++)
        TRY(mark_seen(feed, ids.items[i], audit_size(state, ids.items[i]), err));
    return 0;
}

void feed_close(struct feed *feed)
{
    json_decref(take_ptr(&feed->offsets));
}

static int poll_log(struct feed *feed, const char *id, feed_reader *on_record, void *context,
                    struct error *err)
{
    off_t seen = json_int_at(feed->offsets, id);
    AUTO(audit_reader_close) struct audit_reader reader = { 0 };
    AUTO_JSON *first = NULL;
    uint64_t size = audit_size(feed->state, id);
    if (size <= (uint64_t)seen)
        return 0;
    int is_wanted = feed->wants_log ? feed->wants_log(context, id, err) : 1;
    TRY(is_wanted);
    if (!is_wanted)
        return mark_seen(feed, id, size, err);
    /* An unreadable log is skipped here; `cordon audit verify` reports it. */
    if (audit_reader_open(feed->state, id, &reader, NULL) < 0 ||
        audit_reader_next(&reader, &first, NULL) == 0 || fseeko(reader.lines, seen, SEEK_SET) < 0)
        return 0;
    const char *name = json_text_at(first, "name");
    size_t count = 0;
    for (; count < RECORDS_AT_ONCE; count++) {
        AUTO_JSON *record = NULL;
        int more = audit_reader_next(&reader, &record, NULL);
        if (more > 0)
            TRY(on_record(context, name ? name : id, record, err));
        else if (more != -EBADMSG)
            break;
    }
    TRY(mark_seen(feed, id, (uint64_t)ftello(reader.lines), err));
    return count == RECORDS_AT_ONCE;
}

int feed_poll(struct feed *feed, feed_reader *on_record, void *context, struct error *err)
{
    AUTO_STRLIST struct strlist ids = { 0 };
    TRY(audit_list(feed->state, &ids, err));
    int left = 0;
    for (size_t i = 0; i < ids.count; i++) {
        int more = poll_log(feed, ids.items[i], on_record, context, err);
        TRY(more);
        left |= more;
    }
    return left;
}
