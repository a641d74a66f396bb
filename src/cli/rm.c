/* The verbs rm and prune. */
#include "base/options.h"
#include "base/say.h"
#include "cli/find_box.h"
#include "cli/reviewing.h"
#include "cli/verbs.h"
#include "control/control.h"
#include "workspace/workspace.h"

struct removal_flags {
    bool force;
    bool json;
};

/* prune has all but the first. */
static const struct option_spec options[] = {
    { "force", OPTION_FLAG, offsetof(struct removal_flags, force), NULL,
      "stop it if need be, and discard its work", 'f' },
    { "json", OPTION_FLAG, offsetof(struct removal_flags, json), NULL, "print JSON" },
    { 0 },
};

/* -ENOTEMPTY if it would lose work. */
static int remove_if_idle(const struct state *state, struct box *box, struct error *err)
{
    struct unapplied_work work;
    const char *name = box->name;
    TRY(box_claim(box, err));
    if (workspace_count(state, box, &work, err) < 0)
        return fail_advising(err, "`cordon rm %s --force` removes it unread", name);
    if (work.files > 0)
        return fail(err, -ENOTEMPTY,
                    "box %s has unapplied changes to %zu file%s; `cordon diff %s` shows them, and "
                    "`cordon rm %s --force` discards them",
                    name, work.files, plural(work.files), name, name);
    if (work.commits)
        return fail(
            err, -ENOTEMPTY,
            "box %s has unapplied commits; `cordon apply %s --branch NAME` keeps those that "
            "it has checked out, and `cordon rm %s --force` discards them",
            name, name, name);
    if (work.inner_commits)
        return fail(
            err, -ENOTEMPTY,
            "box %s may have commits or a stash in a submodule, which no apply brings; look "
            "with `cordon run --name %s`, or discard them with `cordon rm %s --force`",
            name, name, name);
    return workspace_discard(state, box, err);
}

static int remove_by_force(const struct state *state, struct box *box, struct error *err)
{

    while (box_claim(box, err) == -EBUSY)
        TRY(control_stop(box, 0, err));
    /* A box that cannot even be locked, as on a full disk, is not running. */
    return workspace_discard(state, box, err);
}

static int report(const struct strlist *removed, const struct strlist *kept, bool json)
{
    struct error err;
    AUTO_JSON *result = json_pack("{s:o, s:o}", "removed", json_from_strlist(removed), "kept",
                                  json_from_strlist(kept));
    if (json)
        return json_print(result, &err) < 0 ? say_error(&err, EXIT_REFUSED) : 0;
    for (size_t i = 0; i < removed->count; i++)
        puts(removed->items[i]);
    return 0;
}

int verb_rm(char **argv)
{
    struct removal_flags flags = { 0 };
    const struct usage usage = {
        .synopsis = "cordon rm BOX... [--force] [--json]",
        .summary = "Remove boxes, unless that would lose unapplied work. Their audit logs stay.",
        .groups = { { options, &flags } },
        .max_operands = ANY_NUMBER,
    };
    AUTO_STRLIST struct strlist operands = { 0 };
    AUTO_STRLIST struct strlist removed = { 0 };
    AUTO_STRLIST struct strlist kept = { 0 };
    AUTO(state_close) struct state state = STATE_INIT;
    struct error err;
    if (options_parse(&usage, argv, &operands, &err) < 0)
        return say_error(&err, EXIT_USAGE);
    if (state_open(&state, &err) < 0)
        return say_error(&err, EXIT_REFUSED);
    int code = 0;
    for (size_t i = 0; i == 0 || i < operands.count; i++) {
        const struct strlist one = { operands.count ? &operands.items[i] : NULL,
                                     operands.count > 0 };
        AUTO(box_close) struct box box = BOX_INIT;
        int result = cli_find_box(&state, &one, &box, &err);
        if (result == 0) {
            result = (flags.force ? remove_by_force : remove_if_idle)(&state, &box, &err);
            strlist_add(result == 0 ? &removed : &kept, box.name);
        }
        if (result < 0)
            code = say_error(&err, EXIT_REFUSED);
    }
    return report(&removed, &kept, flags.json) ?: code;
}

struct pruning {
    const struct state *state;
    struct strlist *removed;
    struct strlist *kept;
};

static int prune_box(void *context, struct box *box, struct error *err)
{
    const struct pruning *pruning = context;
    int result = remove_if_idle(pruning->state, box, err);
    if (result == -EBUSY)
        return 0;
    if (result < 0 && result != -ENOTEMPTY)
        say("%s", err->text);
    struct strlist *names = result == 0 ? pruning->removed : pruning->kept;
    return strlist_add(names, box->name) < 0 ? fail_memory(err) : 0;
}

int verb_prune(char **argv)
{
    struct removal_flags flags = { 0 };
    const struct usage usage = {
        .synopsis = "cordon prune [--json]",
        .summary = "Remove every stopped box that holds no unapplied work.",
        .groups = { { options + 1, &flags } },
    };
    AUTO_STRLIST struct strlist operands = { 0 };
    AUTO_STRLIST struct strlist removed = { 0 };
    AUTO_STRLIST struct strlist kept = { 0 };
    AUTO(state_close) struct state state = STATE_INIT;
    struct error err;
    if (options_parse(&usage, argv, &operands, &err) < 0)
        return say_error(&err, EXIT_USAGE);
    if (state_open(&state, &err) < 0 ||
        box_each(&state, prune_box, &(struct pruning){ &state, &removed, &kept }, &err) < 0)
        return say_error(&err, EXIT_REFUSED);
    workspace_sweep(&state);
    if (kept.count > 0 && !flags.json)
        say("kept %zu box%s with unapplied work; `cordon ps --all` lists what is left", kept.count,
            kept.count == 1 ? "" : "es");
    return report(&removed, &kept, flags.json);
}
