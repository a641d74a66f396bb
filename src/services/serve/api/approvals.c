/* /v1/approvals: the approver lists and answers the requests that boxes are waiting on. */
#include "host/control/requests.h"
#include "lib/base/json_fields.h"
#include "lib/base/text.h"
#include "services/serve/routes.h"

int list_approvals(struct exchange *exchange, struct error *err)
{
    json_t *requests;
    TRY(requests_list(&exchange->config->state, &requests, NULL, err));
    return reply_json(exchange, MHD_HTTP_OK, requests, err);
}

int approve_request(struct exchange *exchange, struct error *err)
{
    static const struct field fields[] = { { "scope", FIELD_TEXT }, { 0 } };
    TRY(fields_check(exchange->json, fields, err));
    const char *scope = json_text_at(exchange->json, "scope") ?: "box";
    if (!text_equal(scope, "once") && !text_equal(scope, "box") && !text_equal(scope, "always"))
        return fail(err, -EINVAL, "'scope' must be once, box or always");
    json_t *answered;
    TRY(request_approve(&exchange->config->state, exchange->id, scope, &answered, err));
    return reply_json(exchange, MHD_HTTP_OK, answered, err);
}

int reject_request(struct exchange *exchange, struct error *err)
{
    static const struct field fields[] = { { "why", FIELD_TEXT }, { 0 } };
    TRY(fields_check(exchange->json, fields, err));
    json_t *answered;
    TRY(request_reject(&exchange->config->state, exchange->id, json_text_at(exchange->json, "why"),
                       &answered, err));
    return reply_json(exchange, MHD_HTTP_OK, answered, err);
}
