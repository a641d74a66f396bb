/* `cordon wait`: waiting for boxes' exit codes. */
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
static int recorded_exit_code(const struct state *state, const char *id, struct error *err)
{
    struct audit_owner owner;
    struct audit_verdict verdict;
    int code = NO_EXIT_CODE;
    if (audit_find(state, id, NULL, &owner, err) < 0)
        return fail(err, -ENOENT, "box %s was removed before it ran", id);
    TRY(audit_verify(state, owner.id, note_exit_code, &code, &verdict, err));
    if (!audit_is_closed(&verdict) || code < 0)
        return fail(err, -ECHILD, "box %s has no exit code: its monitor was killed", owner.name);
    err->text[0] = '\0';
    return code;
}

static int wait_for_box(const struct state *state, const char *id)
{
    struct error err = { 0 };
    AUTO(box_close) struct box box = BOX_INIT;
    int code = box_open(state, id, &box, &err);
    if (code == 0)
        code = control_wait(state, &box, &err);
    if (code == -ENOENT)
        code = recorded_exit_code(state, id, &err);
    if (code < 0)
        return say_error(&err, EXIT_CORDON_FAILED);
    if (err.text[0])
        say("%s", err.text);
    return code;
}

/* NAMED holds one word, or none for the newest box. */
static int add_id(const struct state *state, const struct strlist *named, struct strlist *ids,
                  struct error *err)
{
    AUTO(box_close) struct box box = BOX_INIT;
    struct audit_owner owner;
    int result = cli_find_box(state, named, &box, err);
    if (result == -ENOENT)
        result = cli_find_log(state, named, &box, &owner, err);
    TRY(result);
    return strlist_add(ids, box.fd >= 0 ? box.id : owner.id) < 0 ? fail_memory(err) : 0;
}

/* Every name is looked up first, so that a mistake shows at once, and so that a name which is used
 * again meanwhile still means the first box. */
static int find_ids(const struct state *state, const struct strlist *operands, struct strlist *ids,
                    struct error *err)
{
    for (size_t i = 0; i < operands->count; i++)
        TRY(add_id(state, &(struct strlist){ operands->items + i, 1 }, ids, err));
    return operands->count > 0 ? 0 : add_id(state, operands, ids, err);
}

int verb_wait(char **argv)
{
    const struct usage usage = {
        .synopsis = "cordon wait [BOX...]",
        .summary = "Wait until every BOX has stopped, and exit with the first of their codes that "
                   "is not 0.",
        .max_operands = ANY_NUMBER,
    };
    AUTO_STRLIST struct strlist operands = { 0 }, ids = { 0 };
    AUTO(state_close) struct state state = STATE_INIT;
    struct error err;
    if (options_parse(&usage, argv, &operands, &err) < 0 || state_open(&state, &err) < 0 ||
        find_ids(&state, &operands, &ids, &err) < 0)
        return say_error(&err, EXIT_CORDON_FAILED);
    int first = 0;
    for (size_t i = 0; i < ids.count; i++) {
        int code = wait_for_box(&state, ids.items[i]);
        first = first ?: code;
    }
    return first;
}
