/* Grants that outlast a run. The stored policy has none of them: they are merged over it at each
 * start, and again when one is revoked. */
#include "host/approvals/approvals_internal.h"
#include "lib/base/say.h"

/* The limit that GRANT raises, as LIMITS have it; NULL for any other kind. */
static json_t *limit_under(const json_t *grant, struct limits limits)
{
    const uint64_t *limit = limit_named(&limits, json_text_at(grant, "limit"));
    return limit ? json_integer((json_int_t)*limit) : NULL;
}

/* A box's higher limit ends when a flag or a file sets that limit anew. */
static bool drop_overruled(json_t *entries, struct limits limits)
{
    size_t before = json_array_size(entries);
    for (size_t i = before; i-- > 0;) {
        const json_t *entry = json_array_get(entries, i);
        AUTO_JSON *now = limit_under(json_object_get(entry, "grant"), limits);
        if (now && !json_equal(now, json_object_get(entry, "over")))
            json_array_remove(entries, i);
    }
    return json_array_size(entries) < before;
}

static int merge_entries(const struct monitor_context *context, const json_t *entries,
                         json_t *traffic, struct error *err)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t *grant = json_object_get(json_array_get(entries, i), "grant");
        const char *id = json_text_at(json_array_get(entries, i), "id");
        struct error why;
        AUTO(policy_free) struct policy trial = { 0 };
        if (!id)
            return fail(err, -EBADMSG, "the grants of %s are damaged", context->box->workspace);
        if (grant_try(context, grant, id, SCOPE_BOX, &trial, &why) < 0) {
            say("passing over grant %s: %s; `cordon grants --revoke %s` removes it", id, why.text,
                id);
            continue;
        }
        TRY(grant_apply(context, grant, id, SCOPE_BOX, context->policy, err));
        if (traffic && grant_is(grant, "traffic") && json_array_append(traffic, grant) < 0)
            return fail_memory(err);
    }
    return 0;
}

/* Approved traffic is appended to TRAFFIC, unless that is NULL. */
static int merge_all(const struct monitor_context *context, const json_t *own, json_t *traffic,
                     struct error *err)
{
    AUTO_JSON *shared = NULL;
    TRY(workspace_grants_read(context->state, context->box->workspace, &shared, err));
    TRY(merge_entries(context, own, traffic, err));
    return merge_entries(context, shared, traffic, err);
}

int approvals_merge(const struct state *state, struct box *box, struct policy *policy,
                    struct error *err)
{
    AUTO(box_approvals_free) struct box_approvals standing = { 0 };
    if (box->fd >= 0)
        TRY(box_approvals_read(box, &standing, err));
    drop_overruled(standing.grants, policy->limits);
    const struct monitor_context context = { .state = state, .box = box, .policy = policy };
    return merge_all(&context, standing.grants, NULL, err);
}

int lasting_start(struct approvals *approvals, struct error *err)
{
    const struct monitor_context *context = approvals->context;
    struct box_approvals *standing = &approvals->standing;
    TRY(box_approvals_read(context->box, standing, err));
    if (drop_overruled(standing->grants, context->policy->limits) || standing->is_migrated)
        TRY(box_approvals_write(context->box, standing, err));
    TRY(policy_copy(context->policy, &approvals->ungranted, err));
    TRY(merge_all(context, standing->grants, approvals->traffic, err));
    approvals->read_count = context->policy->read.count;
    return 0;
}

static int keep_for_box(struct approvals *approvals, json_t *entry, struct error *err)
{
    struct box_approvals *standing = &approvals->standing;
    json_t *over = limit_under(json_object_get(entry, "grant"), approvals->ungranted.limits);
    if ((over && json_object_set_new(entry, "over", over) < 0) ||
        json_array_append(standing->grants, entry) < 0)
        return fail_memory(err);
    int result = box_approvals_write(approvals->context->box, standing, err);
    if (result < 0)
        json_array_remove(standing->grants, json_array_size(standing->grants) - 1);
    return result;
}

int lasting_keep(const struct held *held, enum grant_scope scope, struct error *err)
{
    struct approvals *approvals = held->approvals;
    const struct monitor_context *context = approvals->context;
    AUTO_JSON *entry =
        json_pack("{s:s, s:s, s:s, s:O}", "id", held->id, "time", audit_time_now().text, "summary",
                  held->summary, "grant", held->grant);
    if (!entry)
        return fail_memory(err);
    TRY(scope == SCOPE_ALWAYS
            ? workspace_grants_add(context->state, context->box->workspace, entry, err)
            : keep_for_box(approvals, entry, err));
    if (grant_is(held->grant, "traffic") && json_array_append(approvals->traffic, held->grant) < 0)
        return fail_memory(err);
    return 0;
}

/* The running policy keeps its secrets: a request that is under way may still name one. */
static int merge_afresh(struct approvals *approvals, struct error *err)
{
    AUTO(policy_free) struct policy fresh = { 0 };
    struct monitor_context trial = *approvals->context;
    struct policy *policy = trial.policy;
    trial.policy = &fresh;
    TRY(policy_copy(&approvals->ungranted, &fresh, err));
    json_array_clear(approvals->traffic);
    TRY(merge_all(&trial, approvals->standing.grants, approvals->traffic, err));
    for (size_t i = 0; i < approvals->read_count; i++)
        if (!strlist_has(&fresh.read, policy->read.items[i]))
            return fail(err, -ECANCELED,
                        "the grant of %s was revoked, and only a stop takes a path from a box; "
                        "`cordon run --name %s` starts it again",
                        policy->read.items[i], trial.box->name);
    for (size_t i = 0; i < fresh.secret_count; i++)
        if (!policy_use_secret(policy, fresh.secrets[i].name))
            return fail_memory(err);
    const struct network_policy granted = fresh.network;
    fresh.network.rules = policy->network.rules;
    fresh.network.rule_count = policy->network.rule_count;
    policy->network.rules = granted.rules;
    policy->network.rule_count = granted.rule_count;
    policy->limits = fresh.limits;
    return 0;
}

/* A box that cannot be rid of the grant is stopped, and the reply says why. */
int approvals_op_revoke(struct approvals *approvals, const json_t *request, json_t **reply,
                        struct error *err)
{
    struct monitor_context *context = approvals->context;
    json_t *grant = json_object_get(request, "grant");
    if (grants_drop(approvals->standing.grants, grant))
        TRY(box_approvals_write(context->box, &approvals->standing, err));
    if (audit_record(context->audit, "revoked", SOURCE_HOST, json_pack("{s:O}", "grant", grant),
                     err) < 0 ||
        merge_afresh(approvals, err) < 0) {
        context->stop_for(context, err);
        *reply = json_pack("{s:o}", "stopped", json_lossy(err->text));
        return 0;
    }
    context->revoked = grant;
    context->policy_changed(context);
    context->revoked = NULL;
    return 0;
}
