/* A box's changes: any client may read the diff, and only the approver may apply it. */
#include "lib/base/json_fields.h"
#include "services/serve/delegate.h"
#include "services/serve/routes.h"

/* Without --peek, a client could make a later `cordon apply` take changes that nobody has seen. */
int show_diff(struct exchange *exchange, struct error *err)
{
    json_t *diff;
    TRY(cordon_ask(WORDS("diff", exchange->served.box.id, "--json", "--peek"), NULL, &diff, err));
    return reply_json(exchange, MHD_HTTP_OK, diff, err);
}

int show_patch(struct exchange *exchange, struct error *err)
{
    AUTO_BUF struct buf patch = { .limit = ANSWER_MAX };
    TRY(cordon_do(WORDS("diff", exchange->served.box.id, "--peek"), &patch, err));
    return reply_bytes(exchange, MHD_HTTP_OK, "text/plain", buf_text(&patch), patch.len, err);
}

static void add_paths(struct strlist *args, const json_t *body, const char *option)
{
    const json_t *paths = json_object_get(body, option);
    for (size_t i = 0; i < json_array_size(paths); i++)
        strlist_addf(args, "--%s=%s", option, json_string_value(json_array_get(paths, i)));
}

int apply_diff(struct exchange *exchange, struct error *err)
{
    static const struct field fields[] = {
        { "digest", FIELD_TEXT, true },
        { "accept", FIELD_TEXTS },
        { "exclude", FIELD_TEXTS },
        { 0 },
    };
    TRY(fields_check(exchange->json, fields, err));
    if (exchange->served.record && !exchange->served.box.has_snapshot)
        return fail(err, -EBUSY, "this box began empty, so there is no workspace to apply it to");
    AUTO_STRLIST struct strlist args = { 0 };
    strlist_add_all(&args, WORDS("apply", exchange->served.box.id, "--json"));
    strlist_addf(&args, "--digest=%s", json_text_at(exchange->json, "digest"));
    add_paths(&args, exchange->json, "accept");
    add_paths(&args, exchange->json, "exclude");
    if (args.failed)
        return fail_memory(err);
    AUTO_BUF struct buf outcome = { 0 };
    TRY(cordon_do(args.items, &outcome, err));
    return reply_bytes(exchange, MHD_HTTP_OK, "application/json", outcome.data, outcome.len, err);
}
