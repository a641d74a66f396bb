/* `cordon sync`: bringing the user's later commits and edits into a box. */
#include "host/sync/sync.h"

#include "cli/call.h"
#include "cli/reviewing.h"
#include "cli/verbs.h"
#include "host/approvals/grants.h"
#include "host/config/policy_sources.h"
#include "lib/base/say.h"

static const struct option_spec options[] = {
    { "markers", OPTION_FLAG, 0, NULL, "leave conflicts in the box, with git's markers" },
    { 0 },
};

static void outcome_free(struct sync_outcome *outcome)
{
    strlist_free(&outcome->conflicts);
}

static void say_outcome(const char *name, const struct sync_outcome *outcome)
{
    if (outcome->files == 0 && !outcome->has_moved) {
        say("box %s is up to date", name);
        return;
    }
    AUTO_BUF struct buf more = { 0 };
    if (outcome->merged > 0)
        buf_printf(&more, ", %zu merged with its own edits", outcome->merged);
    if (outcome->commits > 0)
        buf_printf(&more, "; %zu commit%s of its own now follow%s yours", outcome->commits,
                   plural(outcome->commits), outcome->commits == 1 ? "s" : "");
    say("box %s has your changes: %zu file%s%s", name, outcome->files, plural(outcome->files),
        buf_text(&more));
    if (outcome->discarded > 0)
        say("you had discarded %zu applied file%s, so the box has too; checkpoint %d has that work",
            outcome->discarded, plural(outcome->discarded), outcome->checkpoint);
    if (outcome->conflicts.count == 0)
        return;
    say("these conflicts are left there; `cordon resume %s --message TEXT` can tell the agent:",
        name);
    say_paths(&outcome->conflicts);
}

static int run_sync(struct call *call, struct error *err)
{
    const bool *with_markers = call->flags;
    struct box *box = &call->box;
    AUTO(policy_free) struct policy policy = { 0 };
    AUTO(outcome_free) struct sync_outcome outcome = { 0 };
    /* The current policy, so that a file which the user has hidden since stays out. */
    TRY(policy_restore(&call->state, box, &(struct policy_flags){ 0 }, &policy, err));
    TRY(grants_merge_for_box(&call->state, box, &policy, NULL, err));
    if (box_sync(&call->state, box, &policy, *with_markers, &outcome, err) < 0) {
        if (*with_markers)
            outcome_free(&outcome);
        return say_refusal(err, &(struct apply_outcome){ .blockers = outcome.conflicts });
    }
    AUTO_JSON *result =
        json_pack("{s:I, s:I, s:I, s:I}", "files", (json_int_t)outcome.files, "merged",
                  (json_int_t)outcome.merged, "commits", (json_int_t)outcome.commits, "conflicts",
                  (json_int_t)outcome.conflicts.count);
    if (outcome.files > 0 || outcome.has_moved)
        TRY(cli_record(call, "sync", json_deep_copy(result), err));
    say_outcome(box->name, &outcome);
    if (json_object_set_new(result, "box", json_string(box->name)) < 0)
        return fail_memory(err);
    return call->json ? json_print(result, err) : 0;
}

int verb_sync(char **argv)
{
    bool with_markers = false;
    struct call call = { run_sync, NEEDS_BOX, &with_markers };
    const struct usage usage = {
        .synopsis = "cordon sync [BOX] [--markers] [--json]",
        .summary =
            "Bring your later commits and edits into a box, running or stopped. On a conflict\n"
            "with the box's own work, nothing is written.",
        .groups = { { options, &with_markers }, { json_option, &call.json } },
        .max_operands = 1,
    };
    return call_perform(&call, &usage, argv);
}
