#include "cli/call.h"

#include "host/audit/audit.h"
#include "host/state/trash.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/base/work_tree.h"
#include "lib/confine/identity.h"

static bool named_a_removed_box(const struct state *state, const char *word)
{
    struct audit_owner owner;
    return audit_find(state, word, NULL, &owner, NULL) == 0 && text_equal(owner.name, word);
}

/* A name such as "db" is also an id prefix. After its box is removed, the name must not match
 * another box's id, or a second `rm --force db` would discard that box's work. */
static int find_by_word(const struct state *state, const char *word, struct box *box,
                        struct error *err)
{
    int result = box_find_named(state, word, box, err);
    if (result != -ENOENT)
        return result;
    AUTO(box_close) struct box removed = BOX_INIT;
    if (trash_find(state, word, &removed, err) == 0 && text_equal(removed.name, word))
        return fail(err, -ENOENT,
                    "there is no box '%s' any more; `cordon restore %s` brings it back from the "
                    "trash",
                    word, word);
    if (strlen(word) < BOX_ID_LENGTH && named_a_removed_box(state, word))
        return fail(err, -ENOENT, "there is no box '%s' any more; `cordon audit %s` prints its log",
                    word, word);
    return box_find(state, word, box, err);
}

static int find_box(const struct state *state, const struct strlist *operands, struct box *box,
                    struct error *err)
{
    if (operands->count > 0)
        return find_by_word(state, operands->items[0], box, err);
    AUTO_FREE char *root = NULL;
    TRY(workspace_locate(&root, err));
    return box_find_newest(state, root, box, err);
}

int cli_find_box(const struct state *state, const struct strlist *operands, struct box *box,
                 struct error *err)
{
    TRY(find_box(state, operands, box, err));
    if (operands->count == 0)
        cli_explain_choice(state, box);
    return 0;
}

int cli_find_networked_box(struct call *call, const struct strlist *operands, struct error *err)
{
    TRY(cli_find_box(&call->state, operands, &call->box, err));
    if (text_equal(call->box.tier, "wasm"))
        return fail(err, -ENOTSUP, "box %s is on the wasm tier, which has no network",
                    call->box.name);
    return 0;
}

/* After `run --rm`, the user means the removed box's log, unless an older box has been used since.
 */
static bool find_newer_removed(const struct state *state, const struct box *box,
                               struct audit_owner *owner)
{
    AUTO(box_close) struct box newer = BOX_INIT;
    return !box_is_running(box) && audit_find(state, NULL, box->workspace, owner, NULL) == 0 &&
           audit_written_at(state, owner->id) > audit_written_at(state, box->id) &&
           box_find(state, owner->id, &newer, NULL) == -ENOENT;
}

int cli_find_log(const struct state *state, const struct strlist *operands, struct box *box,
                 struct audit_owner *owner, struct error *err)
{
    int result = find_box(state, operands, box, err);
    if (result == 0 && operands->count == 0 && find_newer_removed(state, box, owner)) {
        box_close(box);
        return 0;
    }
    if (result == 0) {
        if (operands->count == 0)
            cli_explain_choice(state, box);
        text_copy(owner->id, sizeof owner->id, box->id);
        return text_copy(owner->name, sizeof owner->name, box->name);
    }
    if (result != -ENOENT)
        return result;
    if (operands->count > 0)
        return audit_find(state, operands->items[0], NULL, owner, err);
    AUTO_FREE char *root = NULL;
    TRY(workspace_locate(&root, err));
    return audit_find(state, NULL, root, owner, err);
}

static int find_workspace(struct call *call, struct error *err)
{
    if (!call->workspace_flag)
        return workspace_locate(&call->workspace, err);
    call->workspace = realpath(call->workspace_flag, NULL);
    if (!call->workspace)
        return fail(err, -errno, "cannot use %s as the workspace: %m", call->workspace_flag);
    return 0;
}

static int open_needs(struct call *call, struct error *err)
{
    if (call->needs == NEEDS_KEYS)
        TRY(memory_protect(err));
    if (call->needs != NEEDS_NOTHING)
        TRY(state_open(&call->state, err));
    if (call->needs == NEEDS_BOX)
        return cli_find_box(&call->state, &call->operands, &call->box, err);
    if (call->needs == NEEDS_LOG)
        return cli_find_log(&call->state, &call->operands, &call->box, &call->owner, err);
    return call->needs == NEEDS_WORKSPACE ? find_workspace(call, err) : 0;
}

int call_perform(struct call *call, const struct usage *usage, char **argv)
{
    struct error err = { 0 };
    int code;
    call->state = (struct state)STATE_INIT;
    call->box = (struct box)BOX_INIT;
    if (options_parse(usage, argv, &call->operands, &err) < 0 ||
        (call->check && call->check(call, &err) < 0))
        code = say_error(&err, EXIT_USAGE);
    else if (open_needs(call, &err) < 0)
        code = say_error(&err, call->needs == NEEDS_WORKSPACE ? EXIT_USAGE : EXIT_REFUSED);
    else if ((code = call->run(call, &err)) < 0)
        code = say_error(&err, err.code == -EDOM ? EXIT_USAGE : call->failure_code ?: EXIT_REFUSED);
    free(call->workspace);
    box_close(&call->box);
    state_close(&call->state);
    strlist_free(&call->operands);
    return code;
}

int cli_record(const struct call *call, const char *event, json_t *fields, struct error *err)
{
    AUTO_JSON *owned = fields;
    AUTO(audit_close) struct audit *audit = NULL;
    TRY(audit_open(&call->state, &call->box, &audit, err));
    return audit_record(audit, event, SOURCE_HOST, take_ptr(&owned), err);
}

int cli_print_json(const json_t *value, size_t flags, struct error *err)
{
    if (json_dumpf(value, stdout, flags | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15)) < 0 ||
        puts("") < 0 || fflush(stdout) != 0)
        return fail(err, -errno, "cannot write to standard output: %m");
    return 0;
}
