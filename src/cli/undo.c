/* `cordon undo`: taking a box's last apply back. */
#include "cli/call.h"
#include "cli/reviewing.h"
#include "cli/verbs.h"
#include "lib/base/say.h"

static int undo(struct call *call, struct error *err)
{
    const char *name = call->box.name;
    AUTO(apply_outcome_free) struct apply_outcome outcome = { 0 };
    if (workspace_undo(&call->state, &call->box, &outcome, err) < 0)
        return say_refusal(err, &outcome);
    AUTO_JSON *result =
        json_pack("{s:s, s:s, s:I, s:o, s:o}", "box", name, "digest", outcome.digest.text, "files",
                  (json_int_t)outcome.files, "branch", json_lossy(outcome.branch), "pushed",
                  json_lossy(outcome.pushed[0] ? outcome.pushed : NULL));
    if (outcome.pushed[0])
        say("undo cannot take back a push: %s still has those commits, and any pull request stays "
            "open; a new push may need another name, or that branch removed there",
            outcome.pushed);
    if (call->json)
        return json_print(result, err) < 0 ? say_error(err, EXIT_CORDON_FAILED) : 0;
    if (outcome.previous.text[0])
        say("moved the branch %s back by one apply; its work is still in box %s", outcome.branch,
            name);
    else if (outcome.branch)
        say("removed the branch %s; its work is still in box %s", outcome.branch, name);
    else if (outcome.files > 0)
        say("took back the last apply; its work is still in box %s", name);
    return 0;
}

int verb_undo(char **argv)
{
    struct call call = { undo, NEEDS_BOX };
    const struct usage usage = {
        .synopsis = "cordon undo [BOX] [--json]",
        .summary = "Take a box's last apply back, unless that would lose later edits.",
        .groups = { { json_option, &call.json } },
        .max_operands = 1,
    };
    return call_perform(&call, &usage, argv);
}
