#include "services/fleet/node_record.h"

#include "host/audit/audit_chain.h"
#include "lib/base/text.h"
#include "lib/link/egress.h"

#define EVENT_MAX 32

/* Some events happen only on this host, so a node may not report them. */
static bool may_come_from_node(const char *event)
{
    static const char *const ours[] = { "created",      "collected", "apply",
                                        "apply_failed", "undo",      "undo_failed" };
    for (size_t i = 0; i < COUNT(ours); i++)
        if (text_equal(event, ours[i]))
            return false;
    return event[0] && strlen(event) <= EVENT_MAX &&
           !event[strspn(event, "abcdefghijklmnopqrstuvwxyz_")];
}

static int add_usage(json_t *record, struct token_usage *usage, struct error *err)
{
    struct model_usage entry;
    if (model_usage_from_json(record, &entry) < 0 ||
        usage->count > CHARGED_MODELS_MAX + EXCHANGES_MAX)
        return fail(err, -EBADMSG, "its audit log has an impossible count of tokens");
    return token_usage_add(usage, &entry) < 0 ? fail_memory(err) : 0;
}

int node_record_take(struct audit *audit, const char *line, size_t len, struct token_usage *usage,
                     struct error *err)
{
    AUTO_JSON *record = json_loadb(line, len, JSON_REJECT_DUPLICATES, NULL);
    const char *event, *source, *time;
    if (json_unpack(record, "{s:s, s:s, s:s}", "event", &event, "source", &source, "time", &time) <
        0)
        return fail(err, -EBADMSG, "its audit log has a line that is no record");
    if (text_equal(event, "created"))
        return 0;
    if (!may_come_from_node(event))
        return fail(err, -EBADMSG, "its audit log has an event that no node may report");
    if (text_equal(event, "usage"))
        TRY(add_usage(record, usage, err));
    AUTO_JSON *fields = json_object();
    const char *key;
    json_t *value;
    json_object_foreach(record, key, value)
        if (!audit_key_is_reserved(key) && json_object_set(fields, key, value) < 0)
            return fail_memory(err);
    /* This host did not see the event, so it is recorded as a claim, whatever its source. */
    if (json_object_set_new(fields, "node_time", json_string(time)) < 0 ||
        json_object_set_new(fields, "node_source",
                            json_string(text_equal(source, "host") ? "host" : "box")) < 0)
        return fail_memory(err);
    return audit_record(audit, event, SOURCE_BOX, take_ptr(&fields), err);
}
