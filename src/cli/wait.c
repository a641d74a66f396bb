/* `cordon wait`: waiting for a box's exit code. */
#include "cli/call.h"
#include "cli/verbs.h"
#include "host/control/job.h"
#include "lib/base/say.h"

static int note_exit_code(void *code, json_t *record, struct error *err)
{
    if (record_is(record, "stop"))
        json_unpack(record, "{s:i}", "exit_code", code);
    return 0;
}

/* A box with --rm may be gone before anyone waits for it. */
static int recorded_exit_code(const struct state *state, const struct strlist *operands,
                              struct error *err)
{
    AUTO(box_close) struct box box = BOX_INIT;
    struct audit_owner owner;
    struct audit_verdict verdict;
    int code = NO_EXIT_CODE;
    TRY(cli_find_log(state, operands, &box, &owner, err));
    TRY(audit_verify(state, owner.id, note_exit_code, &code, &verdict, err));
    if (!audit_is_closed(&verdict) || code < 0)
        return fail(err, -ECHILD, "box %s has no exit code: its monitor was killed", owner.name);
    err->text[0] = '\0';
    return code;
}

static int wait_for_box(char **argv, struct error *err)
{
    const struct usage usage = {
        .synopsis = "cordon wait [BOX]",
        .summary = "Wait until a box has stopped, and exit with its exit code.",
        .max_operands = 1,
    };
    AUTO_STRLIST struct strlist operands = { 0 };
    AUTO(state_close) struct state state = STATE_INIT;
    AUTO(box_close) struct box box = BOX_INIT;
    TRY(options_parse(&usage, argv, &operands, err));
    TRY(state_open(&state, err));
    int code = cli_find_box(&state, &operands, &box, err);
    if (code == 0)
        code = control_wait(&state, &box, err);
    return code == -ENOENT ? recorded_exit_code(&state, &operands, err) : code;
}

int verb_wait(char **argv)
{
    struct error err;
    int code = wait_for_box(argv, &err);
    if (err.text[0])
        say("%s", err.text);
    return code < 0 ? EXIT_CORDON_FAILED : code;
}
