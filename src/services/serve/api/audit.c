/* Audit logs: a page of one box's log, and a live stream of every box's new records. */
#include "host/audit/audit_feed.h"
#include "lib/base/units.h"
#include "services/serve/delegate.h"
#include "services/serve/routes.h"

#define PAGE_RECORDS 1000
#define POLL_MICROSECONDS 250000
#define HEARTBEAT_MILLISECONDS 15000

int show_audit(struct exchange *exchange, struct error *err)
{
    uint64_t from = 0, limit = PAGE_RECORDS;
    TRY(exchange_number(exchange, "from", INT64_MAX, &from, err));
    TRY(exchange_number(exchange, "limit", PAGE_RECORDS, &limit, err));
    AUTO(audit_reader_close) struct audit_reader reader = { 0 };
    TRY(audit_reader_open(&exchange->config->state, exchange->served.box.id, &reader, err));
    AUTO_JSON *page = json_array();
    while (json_array_size(page) < limit) {
        AUTO_JSON *record = NULL;
        int more = audit_reader_next(&reader, &record, err);
        TRY(more);
        if (!more)
            break;
        if ((uint64_t)json_int_at(record, "seq") >= from)
            json_array_append(page, record);
    }
    return reply_json(exchange, MHD_HTTP_OK, take_ptr(&page), err);
}

int verify_audit(struct exchange *exchange, struct error *err)
{
    json_t *verdict;
    TRY(cordon_ask(WORDS("audit", "verify", exchange->served.box.id, "--json"), NULL, &verdict,
                   err));
    return reply_json(exchange, MHD_HTTP_OK, verdict, err);
}

struct follower {
    struct feed feed;
    uint64_t last_sent;
};

static void follower_close(void *follower)
{
    feed_close(&((struct follower *)follower)->feed);
}

static const struct token *token_of(const struct tokens *tokens, enum role role)
{
    return role == ROLE_APPROVER ? &tokens->approver : &tokens->client;
}

/* Finds the box by id, because a removed box's name can be reused. */
static int may_see(void *context, const char *id, struct error *err)
{
    const struct exchange *exchange = context;
    if (exchange->role == ROLE_APPROVER)
        return true;
    AUTO_SERVED struct served served = SERVED_INIT;
    int result = served_find(exchange->config, id, false, &served, err);
    return result == 0 || result == -ENOENT ? result == 0 : result;
}

static int put_record(void *exchange, const char *box, json_t *record, struct error *err)
{
    struct buf *out = &((struct exchange *)exchange)->stream.ready;
    AUTO_JSON *line = json_pack("{s:s, s:O}", "box", box, "record", record);
    TRY(json_append_to(out, line));
    return buf_add_text(out, "\n");
}

/* The stream ends when the token that opened it is rotated. */
static int next_records(struct exchange *exchange, struct buf *out)
{
    struct follower *follower = exchange->stream.state;
    struct tokens current;
    struct error err;
    TRY(tokens_read(&exchange->config->state, &current, &err));
    const struct token *presented = token_of(&exchange->tokens, exchange->role);
    if (!token_matches(token_of(&current, exchange->role), presented->text))
        return 0;
    TRY(feed_poll(&follower->feed, put_record, exchange, &err));
    if (monotonic_milliseconds() - follower->last_sent >= HEARTBEAT_MILLISECONDS)
        buf_add_text(out, "\n");
    if (out->len > 0)
        follower->last_sent = monotonic_milliseconds();
    else
        usleep(POLL_MICROSECONDS);
    return 1;
}

int follow_events(struct exchange *exchange, struct error *err)
{
    struct follower *follower = stream_state_new(exchange, sizeof *follower, follower_close);
    if (!follower)
        return fail_memory(err);
    TRY(feed_open(&exchange->config->state, &follower->feed, err));
    follower->feed.wants_log = may_see;
    return reply_stream(exchange, "application/x-ndjson", next_records, err);
}
