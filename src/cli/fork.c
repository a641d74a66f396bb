/* `cordon fork`: making a stopped copy of a box. */
#include "host/copy/fork.h"
#include "cli/call.h"
#include "cli/verbs.h"
#include "host/checkpoint/checkpoint.h"
#include "host/state/removal.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

struct fork_flags {
    const char *name;
    const char *at;
};

static const struct option_spec options[] = {
    { "name", OPTION_TEXT, offsetof(struct fork_flags, name), "NEW", "the fork's name" },
    { "at", OPTION_TEXT, offsetof(struct fork_flags, at), "N",
      "with the workspace of checkpoint N" },
    { 0 },
};

static int check_flags(struct call *call, struct error *err)
{
    const struct fork_flags *flags = call->flags;
    if (!flags->name)
        return fail(err, -EINVAL, "the fork needs a name; give --name NEW");
    return box_check_name(flags->name, err);
}

static int make(struct call *call, struct error *err)
{
    const struct fork_flags *flags = call->flags;
    AUTO(box_close) struct box fork = BOX_INIT;
    text_copy(fork.name, sizeof fork.name, flags->name);
    uint32_t number = 0;
    if (flags->at)
        TRY(checkpoint_parse(&call->box, flags->at, &number, err));
    TRY(fork_make(&call->state, &call->box, flags->at ? (int64_t)number : -1, &fork, err));
    if (flags->at && checkpoint_restore(&call->state, &fork, number, err) < 0) {
        workspace_discard(&call->state, &fork, &(struct error){ 0 });
        return error_code(err->code);
    }
    TRY(fork_keep(&fork, err));
    AUTO_JSON *result =
        json_pack("{s:s, s:s, s:s}", "box", fork.name, "id", fork.id, "parent", call->box.name);
    if (call->json)
        return json_print(result, err);
    say("forked box %s as %s; `cordon resume %s` starts it", call->box.name, fork.name, fork.name);
    return 0;
}

int verb_fork(char **argv)
{
    struct fork_flags flags = { 0 };
    struct call call = { make, NEEDS_BOX, &flags, check_flags };
    const struct usage usage = {
        .synopsis = "cordon fork [BOX] --name NEW [--at N] [--json]",
        .summary = "Make a stopped copy of a box, with its files, home folder, policy and usage.",
        .groups = { { options, &flags }, { json_option, &call.json } },
        .max_operands = 1,
    };
    return call_perform(&call, &usage, argv);
}
