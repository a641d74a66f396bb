#include "host/approvals/allow.h"

#include "host/approvals/approvals_internal.h"
#include "lib/base/text.h"
#include "lib/policy/address.h"
#include "lib/policy/host.h"
#include "lib/policy/merge.h"

/* Refuses a grant that could let nothing through. A deny rule with methods or paths leaves the rest
 * of the host to grant, and still wins. */
static int check_grantable(const struct policy *policy, const char *host, uint16_t port,
                           struct error *err)
{
    for (size_t i = 0; i < policy->network.rule_count; i++) {
        const struct rule *rule = &policy->network.rules[i];
        if (rule->action == ACTION_DENY && rule->methods.count == 0 && rule->paths.count == 0 &&
            rule_covers(rule, host, port))
            return fail(err, -EACCES,
                        "%s is denied by the rule for %s (%s); a deny rule always wins",
                        authority_format(host, port).text, rule->host, rule->origin);
    }
    struct address address;
    enum address_kind kind =
        address_parse(host, &address) ? address_classify(&address) : ADDRESS_PUBLIC;
    if (text_equal(host, "localhost"))
        kind = ADDRESS_LOOPBACK;
    if (kind != ADDRESS_PUBLIC && !network_mapping(&policy->network, host))
        return fail(err, -EACCES, "%s is %s, which no grant opens; that needs %s in a policy", host,
                    address_kind_name(kind),
                    kind == ADDRESS_PRIVATE ? "a rule with `private: true`" : "network.services");
    return 0;
}

bool allow_would_lift(const struct policy *policy, const struct question *question)
{
    /* A grant opens no tunnel, and no path that a protocol does not know. */
    if (!question->method || !question->target || target_check(question->target, NULL) < 0)
        return false;
    for (size_t i = 0; i < policy->network.rule_count; i++)
        if (policy->network.rules[i].protocol &&
            host_matches(policy->network.rules[i].host, question->host))
            return false;
    const struct rule *rule = policy_decide(policy, question).rule;
    return (!rule || rule->is_fallback) &&
           check_grantable(policy, question->host, question->port, NULL) == 0;
}

static int describe(const struct monitor_context *context, const char *text, json_t **entry,
                    struct error *err)
{
    AUTO(rule_free) struct rule place = { 0 };
    AUTO_BUF struct buf summary = { 0 };
    TRY(rule_from_authority(text, &place, err));
    TRY(check_grantable(context->policy, place.host, place.port, err));
    AUTO_JSON *grant =
        json_pack("{s:s, s:s, s:i}", "kind", "host", "host", place.host, "port", place.port);
    if (grant && summary_write(context, &(struct hold_request){ grant }, &summary) == 0)
        *entry = json_pack("{s:s, s:s, s:O}", "time", audit_time_now().text, "summary",
                           summary.data, "grant", grant);
    return *entry ? 0 : fail_memory(err);
}

/* The order is that of an approval: tried on a copy, recorded, stored, and only then applied. */
int allow_host(const struct monitor_context *context, struct box_approvals *stored,
               const json_t *request, json_t **entry, struct error *err)
{
    TRY(describe(context, json_text_or_empty(request, "host"), entry, err));
    json_t *grant = json_object_get(*entry, "grant");
    bool always = json_true_at(request, "always");
    if (!always && grants_have(stored->grants, grant))
        return 0;
    const struct request_id id = request_id_new();
    const struct grant_site site = grant_site_of(context->state, context->box);
    if (json_object_set_new(*entry, "id", json_string(id.text)) < 0)
        return fail_memory(err);
    TRY(grant_try(site, grant, id.text, SCOPE_BOX, context->policy, err));
    TRY(grant_record(context->audit, id.text, always ? "always" : "box", grant,
                     json_text_at(*entry, "summary"), err));
    TRY(always
            ? workspace_grants_replace(context->state, context->box->workspace, grant, *entry, err)
            : box_approvals_add(context->box, stored, *entry, err));
    return grant_apply(site, grant, id.text, SCOPE_BOX, context->policy, err);
}

int grant_record(struct audit *audit, const char *id, const char *scope, json_t *grant,
                 const char *summary, struct error *err)
{
    return audit_record(audit, "decision", SOURCE_HOST,
                        json_pack("{s:s, s:s, s:s, s:s, s:O, s:s}", "id", id, "outcome", "approved",
                                  "scope", scope, "note", "the box did not ask", "grant", grant,
                                  "summary", summary),
                        err);
}
