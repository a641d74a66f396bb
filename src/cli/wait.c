#include "base/options.h"
#include "base/say.h"
#include "cli/find_box.h"
#include "cli/verbs.h"
#include "control/job.h"

static int wait_for_box(char **argv, struct error *err)
{
    const struct usage usage = {
        .synopsis = "cordon wait [BOX]",
        .summary = "Wait until a box has stopped, and exit as its `cordon run` would have.",
        .max_operands = 1,
    };
    AUTO_STRLIST struct strlist operands = { 0 };
    AUTO(state_close) struct state state = STATE_INIT;
    AUTO(box_close) struct box box = BOX_INIT;
    TRY(options_parse(&usage, argv, &operands, err));
    TRY(state_open(&state, err));
    TRY(cli_find_box(&state, &operands, &box, err));
    return control_wait(&state, &box, err);
}

int verb_wait(char **argv)
{
    struct error err;
    int code = wait_for_box(argv, &err);
    if (err.text[0])
        say("%s", err.text);
    return code < 0 ? EXIT_CORDON_FAILED : code;
}
