/* `cordon approve` and `cordon reject`. */
#include "cli/call.h"
#include "cli/verbs.h"
#include "host/control/requests.h"
#include "lib/base/say.h"

struct approve_flags {
    bool once;
    bool always;
};

static const struct option_spec approve_options[] = {
    { "once", OPTION_FLAG, offsetof(struct approve_flags, once), NULL, "for one request only" },
    { "always", OPTION_FLAG, offsetof(struct approve_flags, always), NULL,
      "for later boxes of this workspace too; see `cordon grants`" },
    { 0 },
};

static const struct option_spec reject_options[] = {
    { "why", OPTION_TEXT, 0, "TEXT", "a reason, for the agent" },
    { 0 },
};

static int check_scope(struct call *call, struct error *err)
{
    const struct approve_flags *flags = call->flags;
    return flags->once && flags->always ? fail(err, -EINVAL, "give --once or --always, not both")
                                        : 0;
}

/* RESULT is that of request_approve or request_reject. */
static int report(const struct call *call, int result, const json_t *answered, struct error *err)
{
    if (result < 0)
        return result == -EINVAL ? say_error(err, EXIT_USAGE) : result;
    if (call->json)
        return json_print(answered, err);
    say("request %s of box %s is %s: %s", call->operands.items[0], json_text_at(answered, "box"),
        json_text_at(answered, "answer"), json_text_at(answered, "summary"));
    return 0;
}

static int approve(struct call *call, struct error *err)
{
    const struct approve_flags *flags = call->flags;
    const char *scope = flags->once ? "once" : flags->always ? "always" : "box";
    AUTO_JSON *answered = NULL;
    int result = request_approve(&call->state, call->operands.items[0], scope, &answered, err);
    return report(call, result, answered, err);
}

static int reject(struct call *call, struct error *err)
{
    const char *const *why = call->flags;
    AUTO_JSON *answered = NULL;
    int result = request_reject(&call->state, call->operands.items[0], *why, &answered, err);
    return report(call, result, answered, err);
}

int verb_approve(char **argv)
{
    struct approve_flags flags = { 0 };
    struct call call = { approve, NEEDS_STATE, &flags, check_scope };
    const struct usage usage = {
        .synopsis = "cordon approve ID [--once | --always]",
        .summary = "Grant a held request, for as long as its box exists.",
        .groups = { { approve_options, &flags }, { json_option, &call.json } },
        .min_operands = 1,
        .max_operands = 1,
    };
    return call_perform(&call, &usage, argv);
}

int verb_reject(char **argv)
{
    const char *why = NULL;
    struct call call = { reject, NEEDS_STATE, &why };
    const struct usage usage = {
        .synopsis = "cordon reject ID [--why TEXT]",
        .summary = "Refuse a held request.",
        .groups = { { reject_options, &why }, { json_option, &call.json } },
        .min_operands = 1,
        .max_operands = 1,
    };
    return call_perform(&call, &usage, argv);
}
