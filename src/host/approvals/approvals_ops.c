/* A person's answers, which arrive on the control socket and nowhere else. */
#include "host/approvals/allow.h"
#include "host/approvals/approvals_internal.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/http/git_push.h"

static const char *const scope_names[] = {
    [SCOPE_ONCE] = "once",
    [SCOPE_BOX] = "box",
    [SCOPE_ALWAYS] = "always",
};

static json_t *held_describe(const struct held *held)
{
    const struct box *box = held->approvals->context->box;
    const char *kind = held->action ? "traffic" : json_text_at(held->grant, "kind");
    uint64_t now = monotonic_milliseconds();
    json_int_t left = held->deadline > now ? (json_int_t)(held->deadline - now + 999) / 1000 : 0;
    return json_pack("{s:s, s:s, s:s, s:s, s:s?, s:s?, s:s, s:o, s:O, s:s, s:I}", "id", held->id,
                     "box", box->name, "kind", kind, "summary", held->summary, "why", held->why,
                     "preview", held->preview, "box_id", box->id, "workspace",
                     json_lossy(box->workspace), "grant", held->grant, "time", held->since.text,
                     "seconds_left", left);
}

int approvals_op_pending(struct approvals *approvals, const json_t *request, json_t **reply,
                         struct error *err)
{
    AUTO_JSON *list = json_array();
    const struct held *held;
    TAILQ_FOREACH(held, &approvals->held, entry)
        if (json_array_append_new(list, held_describe(held)) < 0)
            return fail_memory(err);
    *reply = json_pack("{s:O}", "pending", list);
    return *reply ? 0 : fail_memory(err);
}

static int find_held(const struct approvals *approvals, const json_t *request, struct held **held,
                     struct error *err)
{
    const char *id = json_text_or_empty(request, "id");
    *held = approvals_find(approvals, id);
    if (*held)
        return 0;
    const struct answer *answer = approvals_find_answer(approvals, id);
    if (answer)
        return fail(err, -EALREADY, "request %s is settled already: %s", id, answer->text);
    return fail(err, -ENOENT, "this box holds no such request");
}

/* A lasting approval of such a push would cover a push of anything. */
static bool has_unreadable_refs(const json_t *grant)
{
    const json_t *refs = json_object_get(json_object_get(grant, "push"), "refs");
    for (size_t i = 0; i < json_array_size(refs); i++)
        if (text_equal(json_string_value(json_array_get(refs, i)), UNREADABLE_REFS))
            return true;
    return false;
}

static int read_scope(const json_t *request, const struct held *held, enum grant_scope *scope,
                      struct error *err)
{
    const char *name = json_text_at(request, "scope");
    size_t found = 0;
    while (found < COUNT(scope_names) && !text_equal(scope_names[found], name ? name : "box"))
        found++;
    if (found == COUNT(scope_names))
        return fail(err, -EINVAL, "an approval's scope is once, box or always");
    *scope = has_unreadable_refs(held->grant) ? SCOPE_ONCE : (enum grant_scope)found;
    if (*scope == SCOPE_ONCE && (grant_needs_restart(held->grant) ||
                                 grant_is(held->grant, "limit") || grant_is(held->grant, "tool")))
        return fail(err, -EINVAL,
                    "a path, a limit, a tool or sudo cannot be granted just once; leave out --once "
                    "to grant it "
                    "to this box");
    return 0;
}

/* The order matters: the grant is tried on a copy, then recorded, then stored, and only then does
 * anything change for the running box. */
static int apply(struct held *held, enum grant_scope scope, struct error *err)
{
    struct monitor_context *context = held->approvals->context;
    if (scope == SCOPE_ONCE && held->action) {
        TRY(held_record(held, "approved", scope_names[scope], NULL, err));
        return traffic_allow_once(held, err);
    }
    const struct grant_site site = grant_site_of(context->state, context->box);
    TRY(grant_try(site, held->grant, held->id, scope, context->policy, err));
    TRY(held_record(held, "approved", scope_names[scope], NULL, err));
    if (scope != SCOPE_ONCE)
        TRY(held_store_grant(held, scope, err));
    /* The running policy's `sudo` must keep saying how this run was started. */
    if (grant_is(held->grant, "traffic") || grant_is(held->grant, "sudo"))
        return 0;
    TRY(grant_apply(site, held->grant, held->id, scope, context->policy, err));
    context->policy_changed(context);
    return 0;
}

static struct held *find_covered(const struct approvals *approvals, const json_t *grant)
{
    struct held *held;
    TAILQ_FOREACH(held, &approvals->held, entry)
        if (traffic_is_covered(held) || (!held->action && json_equal(held->grant, grant)))
            return held;
    return NULL;
}

/* Releases the held traffic that APPROVAL, an {"id","grant"}, allows, and a request for its grant.
 */
static void settle_covered(struct approvals *approvals, const json_t *approval)
{
    char text[64];
    snprintf(text, sizeof text, "covered by approval %s", json_text_at(approval, "id"));
    for (struct held *held; (held = find_covered(approvals, json_object_get(approval, "grant")));)
        held_settle(held, held_record(held, "covered", NULL, text, NULL) == 0, text);
}

int approvals_op_approve(struct approvals *approvals, const json_t *request, json_t **reply,
                         struct error *err)
{
    static const char *const words[] = {
        [SCOPE_ONCE] = "approved for one request",
        [SCOPE_BOX] = "approved for this box",
        [SCOPE_ALWAYS] = "approved for this workspace",
    };
    struct held *held;
    enum grant_scope scope;
    TRY(find_held(approvals, request, &held, err));
    TRY(read_scope(request, held, &scope, err));
    AUTO_JSON *answered = held_describe(held);
    char text[128 + 2 * BOX_NAME_MAX];
    const char *name = approvals->context->box->name;
    snprintf(text, sizeof text, "%s", words[scope]);
    if (grant_needs_restart(held->grant))
        snprintf(text, sizeof text,
                 "%s, from the box's next start (`cordon stop %s`, then `cordon resume %s`)",
                 words[scope], name, name);
    if (json_object_set_new(answered, "answer", json_string(text)) < 0)
        return fail_memory(err);
    if (apply(held, scope, err) < 0) {
        held_record(held, "failed", NULL, err->text, NULL);
        held_settle(held, false, "it could not be granted; whoever answered was told why");
        err->code = -EACCES;
        return fail_within(err, "request %s is refused", json_text_at(answered, "id"));
    }
    held_settle(held, true, text);
    if (scope != SCOPE_ONCE)
        settle_covered(approvals, answered);
    *reply = take_ptr(&answered);
    return 0;
}

int approvals_op_reject(struct approvals *approvals, const json_t *request, json_t **reply,
                        struct error *err)
{
    struct held *held;
    TRY(find_held(approvals, request, &held, err));
    const char *why = json_text_at(request, "why");
    AUTO_JSON *answered = held_describe(held);
    char text[REQUEST_TEXT_MAX];
    snprintf(text, sizeof text, "a person rejected request %s%s%s", held->id, why ? ": " : "",
             why ? why : "");
    int recorded = held_record(held, "rejected", NULL, why, err);
    held_settle(held, false, text);
    if (recorded < 0)
        return fail_within(err, "the request is refused, but that is not on record");
    if (json_object_set_new(answered, "answer", json_string("rejected")) < 0)
        return fail_memory(err);
    *reply = take_ptr(&answered);
    return 0;
}

int approvals_op_allow(struct approvals *approvals, const json_t *request, json_t **reply,
                       struct error *err)
{
    TRY(allow_host(approvals->context, &approvals->stored, request, reply, err));
    if (json_text_at(*reply, "id")) {
        approvals->context->policy_changed(approvals->context);
        settle_covered(approvals, *reply);
    }
    return 0;
}
