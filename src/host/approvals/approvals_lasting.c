/* Keeping a grant that outlasts the run, and revoking one while the box runs. */
#include "host/approvals/approvals_internal.h"

static int keep_for_box(struct approvals *approvals, json_t *entry, struct error *err)
{
    json_t *over = grant_limit_in(json_object_get(entry, "grant"), approvals->ungranted.limits);
    if (over && json_object_set_new(entry, "over", over) < 0)
        return fail_memory(err);
    return box_approvals_add(approvals->context->box, &approvals->stored, entry, err);
}

int held_store_grant(const struct held *held, enum grant_scope scope, struct error *err)
{
    struct approvals *approvals = held->approvals;
    const struct monitor_context *context = approvals->context;
    AUTO_JSON *entry =
        json_pack("{s:s, s:s, s:s, s:O}", "id", held->id, "time", audit_time_now().text, "summary",
                  held->summary, "grant", held->grant);
    if (!entry)
        return fail_memory(err);
    TRY(scope == SCOPE_ALWAYS ? workspace_grants_replace(context->state, context->box->workspace,
                                                         held->grant, entry, err)
                              : keep_for_box(approvals, entry, err));
    if (grant_is(held->grant, "traffic") && json_array_append(approvals->traffic, held->grant) < 0)
        return fail_memory(err);
    return 0;
}

/* The running policy keeps its secrets: a request in progress may still name one. */
static int merge_again(struct approvals *approvals, struct error *err)
{
    AUTO(policy_free) struct policy fresh = { 0 };
    const struct monitor_context *context = approvals->context;
    struct policy *policy = context->policy;
    TRY(policy_copy(&approvals->ungranted, &fresh, err));
    json_array_clear(approvals->traffic);
    TRY(grants_merge(grant_site_of(context->state, context->box), approvals->stored.grants, &fresh,
                     approvals->traffic, err));
    for (size_t i = 0; i < approvals->read_count; i++)
        if (!strlist_has(&fresh.read, policy->read.items[i]))
            return fail(err, -ECANCELED,
                        "the grant of %s was revoked, and only a stop takes a path from a box; "
                        "`cordon run --name %s` starts it again",
                        policy->read.items[i], context->box->name);
    if (policy->system.sudo && !fresh.system.sudo)
        return fail(err, -ECANCELED,
                    "the grant of sudo was revoked, and only a stop takes it from a box; "
                    "`cordon resume %s` starts it again",
                    context->box->name);
    for (size_t i = 0; i < fresh.secret_count; i++)
        if (!policy_use_secret(policy, fresh.secrets[i].name))
            return fail_memory(err);
    SWAP(policy->network.rules, fresh.network.rules);
    SWAP(policy->network.rule_count, fresh.network.rule_count);
    SWAP(policy->models, fresh.models);
    SWAP(policy->mcp_entries, fresh.mcp_entries);
    SWAP(policy->origins, fresh.origins);
    policy->limits = fresh.limits;
    return 0;
}

/* A box that cannot be rid of the grant is stopped, and the reply says why. */
int approvals_op_revoke(struct approvals *approvals, const json_t *request, json_t **reply,
                        struct error *err)
{
    struct monitor_context *context = approvals->context;
    json_t *grant = json_object_get(request, "grant");
    if (grants_drop(approvals->stored.grants, grant))
        TRY(box_approvals_write(context->box, &approvals->stored, err));
    if (audit_record(context->audit, "revoked", SOURCE_HOST, json_pack("{s:O}", "grant", grant),
                     err) < 0 ||
        merge_again(approvals, err) < 0) {
        context->stop_for(context, err);
        *reply = json_pack("{s:o}", "stopped", json_lossy(err->text));
        return 0;
    }
    context->revoked = grant;
    context->policy_changed(context);
    context->revoked = NULL;
    return 0;
}
