/* `cordon prepare`: fetches the policy's image and runs its set-up, before any box needs them. */
#include "cli/policy_scope.h"
#include "cli/verbs.h"
#include "host/launch/pull.h"
#include "host/launch/setup.h"
#include "lib/base/say.h"

struct prepare_flags {
    struct policy_flags policy;
    const char *image;
    bool rebuild;
    bool emulate;
};

#define FLAG(field) offsetof(struct prepare_flags, field)

static const struct option_spec options[] = {
    { "rebuild", OPTION_FLAG, FLAG(rebuild), NULL,
      "run it again, and ask what the image's tag stands for now" },
    { "image", OPTION_TEXT, FLAG(image), "SOURCE", "as for `cordon run`" },
    { "emulate", OPTION_FLAG, FLAG(emulate), NULL, "run a VM without KVM; no security boundary" },
    { 0 },
};

static void flags_free(struct prepare_flags *flags)
{
    policy_flags_free(&flags->policy);
}

static int report(const struct call *call, const struct box *box, bool has_built, struct error *err)
{
    AUTO_JSON *result = json_pack("{s:s?, s:s?, s:b}", "image", box->image[0] ? box->image : NULL,
                                  "setup", box->setup[0] ? box->setup : NULL, "built", has_built);
    if (call->json)
        return json_print(result, err);
    if (has_built)
        say("the set-up is ready");
    else if (box->setup[0])
        say("the set-up is ready already; --rebuild runs it again");
    else
        say("%s has no system.setup to run",
            box->image[0] ? "the image is ready, and the policy" : "the policy");
    return 0;
}

static int prepare(struct call *call, struct error *err)
{
    const struct prepare_flags *flags = call->flags;
    AUTO(state_close) struct state state = STATE_INIT;
    AUTO(policy_free) struct policy policy = { 0 };
    struct box box = BOX_INIT;
    box.workspace = call->workspace;
    box.emulates = flags->emulate;
    TRY(state_open(&state, err));
    TRY(policy_gather(&state, call->workspace, &flags->policy, &policy, err));
    const char *image = flags->image ?: policy.system.image;
    if (image)
        TRY(image_obtain(&state, &policy, image, flags->rebuild, &box, err));
    const struct setup_options how = { flags->rebuild, call->json ? STDERR_FILENO : STDOUT_FILENO };
    int built = policy.system.setup.run.count ? setup_obtain(&state, &policy, how, &box, err) : 0;
    TRY(built);
    return report(call, &box, built, err);
}

int verb_prepare(char **argv)
{
    AUTO(flags_free) struct prepare_flags flags = { 0 };
    struct call call = { prepare, NEEDS_WORKSPACE, &flags, .failure_code = EXIT_CORDON_FAILED };
    const struct usage usage = {
        .synopsis = "cordon prepare [--rebuild] [OPTIONS]",
        .summary = "Run the policy's system.setup now, and show its output.",
        .groups = { { options, &flags },
                    { policy_scope_options, &call },
                    { policy_options, &flags.policy } },
    };
    return call_perform(&call, &usage, argv);
}
