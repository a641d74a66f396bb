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
        if ((uint64_t)json_int_at(record, "seq") >= from && json_array_append(page, record) < 0)
            return fail_memory(err);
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
    const struct serve_config *config;
    enum role role;
    struct token token;
    struct feed feed;
    uint64_t last_sent;
    struct buf *out;
};

static void follower_free(void *state)
{
    feed_close(&((struct follower *)state)->feed);
    free(state);
}

static const struct token *token_of(const struct tokens *tokens, enum role role)
{
    return role == ROLE_APPROVER ? &tokens->approver : &tokens->client;
}

/* Finds the box by id, because a removed box's name can be reused. */
static int may_see(void *context, const char *id, struct error *err)
{
    const struct follower *follower = context;
    if (follower->role == ROLE_APPROVER)
        return true;
    AUTO_SERVED struct served served = SERVED_INIT;
    int result = served_find(follower->config, id, false, &served, err);
    return result == 0 || result == -ENOENT ? result == 0 : result;
}

static int put_record(void *context, const char *box, json_t *record, struct error *err)
{
    struct follower *follower = context;
    AUTO_JSON *line = json_pack("{s:s, s:O}", "box", box, "record", record);
    TRY(line ? json_append_to(follower->out, line) : -ENOMEM);
    return buf_add_text(follower->out, "\n");
}

static int next_records(void *state, struct buf *out)
{
    struct follower *follower = state;
    struct tokens tokens;
    struct error err;
    TRY(tokens_read(&follower->config->state, &tokens, &err));
    if (!token_matches(token_of(&tokens, follower->role), follower->token.text))
        return 0;
    follower->out = out;
    TRY(feed_poll(&follower->feed, put_record, follower, &err));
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
    struct follower *follower = malloc(sizeof *follower);
    if (!follower)
        return fail_memory(err);
    *follower = (struct follower){ exchange->config, exchange->role,
                                   *token_of(&exchange->tokens, exchange->role) };
    int result = feed_open(&exchange->config->state, &follower->feed, err);
    if (result < 0) {
        follower_free(follower);
        return result;
    }
    follower->feed.wants_log = may_see;
    return reply_stream(exchange, "application/x-ndjson",
                        (struct body_source){ follower, next_records, follower_free }, NULL, err);
}
