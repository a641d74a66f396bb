/* `cordon allow`: granting a host to a box. */
#include "host/approvals/allow.h"

#include "cli/call.h"
#include "cli/verbs.h"
#include "host/config/policy_sources.h"
#include "host/control/control.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/policy/merge.h"

static const struct option_spec options[] = {
    { "always", OPTION_FLAG, 0, NULL,
      "for later boxes of this workspace too; see `cordon grants`" },
    { 0 },
};

/* The box's policy is the one that its next start would have, so that a new deny rule counts. */
static int allow_in_stopped(struct call *call, const json_t *request, json_t **entry,
                            struct error *err)
{
    AUTO(policy_free) struct policy policy = { 0 };
    AUTO(box_approvals_free) struct box_approvals stored = { 0 };
    AUTO(audit_close) struct audit *audit = NULL;
    TRY(box_claim(&call->box, err));
    TRY(policy_restore(&call->state, &call->box, &(struct policy_flags){ 0 }, &policy, err));
    TRY(grants_merge_for_box(&call->state, &call->box, &policy, NULL, err));
    TRY(box_approvals_read(&call->box, &stored, err));
    TRY(audit_open(&call->state, &call->box, &audit, err));
    const struct monitor_context context = { NULL, &call->state, &call->box, &policy, audit };
    return allow_host(&context, &stored, request, entry, err);
}

/* The box may start or stop meanwhile, so this tries both ways until one works. */
static int grant(struct call *call, json_t *request, json_t **entry, struct error *err)
{
    for (;;) {
        int result = control_call(&call->box, json_incref(request), entry, err);
        if (result != -ESRCH && result != -EPIPE)
            return result;
        result = allow_in_stopped(call, request, entry, err);
        if (result != -EBUSY)
            return result;
    }
}

static int report(const struct call *call, json_t *entry, bool always, struct error *err)
{
    const char *id = json_text_at(entry, "id"), *summary = json_text_or_empty(entry, "summary");
    if (call->json) {
        json_t *more = json_pack("{s:s?, s:s, s:s}", "id", id, "box", call->box.name, "scope",
                                 always ? "always" : "box");
        return json_object_update_new(entry, more) < 0 ? fail_memory(err) : json_print(entry, err);
    }
    if (!id)
        say("box %s has this grant already: %s", call->box.name, summary);
    else
        say("grant %s is for box %s%s%s: %s", id, call->box.name,
            call->box.lock >= 0 ? ", from its next start" : "",
            always ? ", and for later boxes of its workspace" : "", summary);
    return 0;
}

static int allow(struct call *call, struct error *err)
{
    const bool *always = call->flags;
    const struct strlist box = { call->operands.items, call->operands.count - 1 };
    const char *host = call->operands.items[box.count];
    /* Otherwise a forgotten HOST would grant the box's name, as a host, to the newest box. */
    if (box.count == 0 && box_find_named(&call->state, host, &call->box, NULL) == 0) {
        error_set(err, -EINVAL, "'%s' is a box; give a host too: cordon allow %s HOST", host, host);
        return say_error(err, EXIT_USAGE);
    }
    TRY(cli_find_networked_box(call, &box, err));
    AUTO_JSON *request =
        json_pack("{s:s, s:s, s:b}", "op", "allow", "host", host, "always", *always);
    AUTO_JSON *entry = NULL;
    TRY(request ? grant(call, request, &entry, err) : fail_memory(err));
    return report(call, entry, *always, err);
}

static int check_host(struct call *call, struct error *err)
{
    AUTO(rule_free) struct rule rule = { 0 };
    return rule_from_authority(call->operands.items[call->operands.count - 1], &rule, err);
}

int verb_allow(char **argv)
{
    bool always = false;
    struct call call = { allow, NEEDS_STATE, &always, check_host };
    const struct usage usage = {
        .synopsis = "cordon allow [BOX] HOST[:PORT] [--always]",
        .summary = "Let a box reach a host, at once and for as long as the box exists. A deny rule "
                   "still wins.",
        .groups = { { options, &always }, { json_option, &call.json } },
        .min_operands = 1,
        .max_operands = 2,
    };
    return call_perform(&call, &usage, argv);
}
