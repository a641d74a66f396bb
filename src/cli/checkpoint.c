/* `cordon checkpoint`: saving the state of a box's work. */
#include "host/checkpoint/checkpoint.h"
#include "cli/call.h"
#include "cli/reviewing.h"
#include "cli/verbs.h"
#include "host/apply/journal.h"
#include "host/approvals/grants.h"
#include "host/config/policy_sources.h"
#include "lib/base/say.h"

#include <string.h>

static const struct option_spec options[] = {
    { "label", OPTION_TEXT, offsetof(struct checkpoint_request, label), "TEXT",
      "shown by `cordon history`" },
    { 0 },
};

static int check_label(struct call *call, struct error *err)
{
    const struct checkpoint_request *request = call->flags;
    if (request->label && strlen(request->label) > CHECKPOINT_LABEL_MAX)
        return fail(err, -EINVAL, "a label has at most %d bytes", CHECKPOINT_LABEL_MAX);
    return 0;
}

static int take(struct call *call, struct error *err)
{
    struct checkpoint_request *request = call->flags;
    AUTO(policy_free) struct policy policy = { 0 };
    AUTO(box_pause_end) struct box_pause pause = BOX_PAUSE_INIT;
    AUTO_STRLIST struct strlist unheld = { 0 };
    TRY(policy_load(&call->box, &policy, err));
    TRY(grants_merge_for_box(&call->state, &call->box, &policy, NULL, err));
    request->disk_limit = policy.limits.disk;
    TRY(box_pause(&call->box, &pause, err));
    TRY(journal_recover(&call->state, &call->box, err));
    int number = checkpoint_take(&call->state, &call->box, request, &unheld, err);
    TRY(number);
    box_pause_end(&pause);
    if (unheld.count > 0)
        say("checkpoint %d does not hold these, so a rewind leaves them alone:", number);
    say_paths(&unheld);
    AUTO_JSON *result = json_pack("{s:s, s:i}", "box", call->box.name, "number", number);
    if (call->json)
        return json_print(result, err);
    printf("%d\n", number);
    return 0;
}

int verb_checkpoint(char **argv)
{
    struct checkpoint_request request = { CHECKPOINT_ASKED };
    struct call call = { take, NEEDS_BOX, &request, check_label };
    const struct usage usage = {
        .synopsis = "cordon checkpoint [BOX] [--label TEXT] [--json]",
        .summary = "Save the state of a box's files and of its git, and print the number by which\n"
                   "`diff --from`, `rewind` and `fork` know it.",
        .groups = { { options, &request }, { json_option, &call.json } },
        .max_operands = 1,
    };
    return call_perform(&call, &usage, argv);
}
