/* `cordon rewind`: putting a stopped box's work back to a checkpoint. */
#include "cli/call.h"
#include "cli/reviewing.h"
#include "cli/verbs.h"
#include "host/apply/journal.h"
#include "host/checkpoint/checkpoint.h"
#include "lib/base/say.h"

static const struct option_spec options[] = {
    { "to", OPTION_TEXT, 0, "N", "the checkpoint, as `cordon history` numbers it" },
    { 0 },
};

static int check_flags(struct call *call, struct error *err)
{
    if (!*(const char **)call->flags)
        return fail(err, -EINVAL, "say which checkpoint with --to N; `cordon history` lists them");
    return 0;
}

static int go_back(struct call *call, struct error *err)
{
    struct box *box = &call->box;
    uint32_t number;
    TRY(checkpoint_parse(box, *(const char **)call->flags, &number, err));
    TRY(journal_recover(&call->state, box, err));
    int taken = checkpoint_restore(&call->state, box, number, err);
    TRY(taken);
    TRY(cli_record(call, "rewind", json_pack("{s:I, s:i}", "to", (json_int_t)number, "from", taken),
                   err));
    say("box %s is back at checkpoint %u; `cordon rewind %s --to %d` takes that back", box->name,
        number, box->name, taken);
    AUTO_JSON *result =
        json_pack("{s:s, s:I, s:i}", "box", box->name, "to", (json_int_t)number, "from", taken);
    return call->json ? json_print(result, err) : 0;
}

int verb_rewind(char **argv)
{
    const char *to = NULL;
    struct call call = { go_back, NEEDS_BOX, &to, check_flags };
    const struct usage usage = {
        .synopsis = "cordon rewind [BOX] --to N [--json]",
        .summary =
            "Put a stopped box's files and git back to a checkpoint. It takes another first,\n"
            "and leaves alone the box's home and what git ignores.",
        .groups = { { options, &to }, { json_option, &call.json } },
        .max_operands = 1,
    };
    return call_perform(&call, &usage, argv);
}
