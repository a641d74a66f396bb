#include "cli/ui/record_view.h"

#include "host/audit/audit_read.h"
#include "lib/base/text.h"
#include "lib/policy/host.h"

#include <time.h>

static void add_labelled(struct buf *out, const char *label, const json_t *record, const char *key)
{
    if (json_text_or_empty(record, key)[0])
        buf_printf(out, "%s%s", label, json_text_or_empty(record, key));
}

/* For names that a box chose: in quotes, they cannot pass for the rest of the line. */
static void add_quoted(struct buf *out, const char *label, const json_t *record, const char *key)
{
    const json_t *value = json_object_get(record, key);
    if (json_is_string(value) || json_array_size(value) > 0) {
        buf_add_text(out, label);
        json_append_to(out, value);
    }
}

static void view_request(const json_t *record, struct buf *out)
{
    const char *scheme = json_text_or_empty(record, "scheme"),
               *method = json_text_at(record, "method");
    uint16_t port = (uint16_t)json_int_at(record, "port");
    bool usual = method && port == (text_equal(scheme, "http") ? 80 : 443);
    const char *action = json_text_at(record, "action");
    buf_printf(out, "%s%s%s %s%s%s%s", action ? action : "", action ? " " : "",
               method ? method : "tunnel", method ? scheme : "", method && scheme[0] ? "://" : "",
               authority_format(json_text_or_empty(record, "host"), usual ? 0 : port).text,
               json_text_or_empty(record, "path"));
    add_labelled(out, " with the secret ", record, "secret");
    add_quoted(out, ", model ", record, "model");
    add_quoted(out, ", tools ", record, "tools");
    add_labelled(out, ": ", record, "reason");
}

static void view_usage(const json_t *record, struct buf *out)
{
    buf_printf(out, "%s%" JSON_INTEGER_FORMAT " tokens in",
               json_int_at(record, "estimated_requests") > 0 ? "estimated: " : "",
               json_int_at(record, "input_tokens"));
    if (json_int_at(record, "cache_read_tokens") > 0)
        buf_printf(out, " (%" JSON_INTEGER_FORMAT " cached)",
                   json_int_at(record, "cache_read_tokens"));
    buf_printf(out, ", %" JSON_INTEGER_FORMAT " out", json_int_at(record, "output_tokens"));
    add_quoted(out, ", model ", record, "model");
}

static void view_held(const json_t *record, struct buf *out)
{
    buf_printf(out, "%s %s", json_text_or_empty(record, "id"),
               json_text_or_empty(record, "summary"));
}

static void view_decision(const json_t *record, struct buf *out)
{
    buf_printf(out, "%s %s", json_text_or_empty(record, "id"),
               json_text_or_empty(record, "outcome"));
    add_labelled(out, ", scope ", record, "scope");
    add_labelled(out, ": ", record, "note");
    add_labelled(out, ". ", record, "summary");
}

static void view_policy(const json_t *record, struct buf *out)
{
    const json_t *network = json_object_get(json_object_get(record, "policy"), "network");
    size_t rules = json_array_size(json_object_get(network, "rules"));
    buf_printf(out, "%zu network rule%s, unlisted: %s (--json shows it all)", rules,
               rules == 1 ? "" : "s", json_text_or_empty(network, "unlisted"));
}

static void view_fields(const json_t *record, struct buf *out)
{
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)record, key, value) {
        if (audit_key_is_reserved(key))
            continue;
        buf_printf(out, "%s%s=", out->len ? " " : "", key);
        if (json_is_string(value))
            buf_add_text(out, json_string_value(value));
        else
            json_append_to(out, value);
    }
}

int record_view(const json_t *record, struct buf *out)
{
    static const struct {
        const char *event;
        void (*view)(const json_t *record, struct buf *out);
    } views[] = {
        { "request", view_request }, { "upstream_failure", view_request },
        { "held", view_held },       { "decision", view_decision },
        { "policy", view_policy },   { "usage", view_usage },
    };
    size_t i = 0;
    while (i < COUNT(views) && !record_is(record, views[i].event))
        i++;
    AUTO_BUF struct buf details = { 0 };
    (i < COUNT(views) ? views[i].view : view_fields)(record, &details);
    const char *whose =
        text_equal(json_text_or_empty(record, "node_source"), "host") ? "[the node's word] "
        : text_equal(json_text_or_empty(record, "source"), "box")     ? "[the box's claim] "
                                                                      : "";
    AUTO_FREE char *line =
        text_format("%-9s %s%s", json_text_or_empty(record, "event"), whose, buf_text(&details));
    return !line || details.failed ? -ENOMEM : text_escape(out, line, strlen(line), ESCAPE_LINE);
}

struct local_time record_local_time(const json_t *record)
{
    struct local_time local = { "?", "?" };
    struct tm parts = { 0 };
    if (!strptime(json_text_or_empty(record, "time"), "%Y-%m-%dT%H:%M:%S", &parts))
        return local;
    time_t moment = timegm(&parts);
    if (localtime_r(&moment, &parts)) {
        strftime(local.date, sizeof local.date, "%F", &parts);
        strftime(local.clock, sizeof local.clock, "%T", &parts);
    }
    return local;
}
