#include "cli/find_box.h"
#include "cli/reviewing.h"
#include "cli/verbs.h"
#include "lib/base/options.h"
#include "lib/base/say.h"

static const struct option_spec options[] = {
    { "json", OPTION_FLAG, 0, NULL, "print JSON" },
    { 0 },
};

static int report(const struct box *box, const struct apply_outcome *outcome, bool json)
{
    struct error err;
    AUTO_JSON *result =
        json_pack("{s:s, s:s, s:I, s:o}", "box", box->name, "digest", outcome->digest.text, "files",
                  (json_int_t)outcome->files, "branch", json_lossy(outcome->branch));
    if (json && json_print(result, &err) < 0)
        return say_error(&err, EXIT_CORDON_FAILED);
    if (!json && outcome->branch)
        say("removed the branch %s; its work is still in box %s", outcome->branch, box->name);
    else if (!json && outcome->files > 0)
        say("took back the last apply; its work is still in box %s", box->name);
    return 0;
}

int verb_undo(char **argv)
{
    bool json = false;
    const struct usage usage = {
        .synopsis = "cordon undo [BOX] [--json]",
        .summary = "Take a box's last apply back, unless that would lose later edits.",
        .groups = { { options, &json } },
        .max_operands = 1,
    };
    AUTO_STRLIST struct strlist operands = { 0 };
    AUTO(state_close) struct state state = STATE_INIT;
    AUTO(box_close) struct box box = BOX_INIT;
    AUTO(apply_outcome_free) struct apply_outcome outcome = { 0 };
    struct error err;
    if (options_parse(&usage, argv, &operands, &err) < 0)
        return say_error(&err, EXIT_USAGE);
    if (state_open(&state, &err) < 0 || cli_find_box(&state, &operands, &box, &err) < 0 ||
        workspace_undo(&state, &box, &outcome, &err) < 0)
        return say_refusal(&err, &outcome);
    return report(&box, &outcome, json);
}
