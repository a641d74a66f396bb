/* `cordon apply`. host/apply/apply.h has the steps. */
#include "cli/call.h"
#include "cli/reviewing.h"
#include "cli/shipping.h"
#include "cli/verbs.h"
#include "host/diff/unapplied.h"
#include "host/snapshot/project.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

struct apply_flags {
    struct apply_options options;
    const char *into;
    bool interactive;
    bool pushes, opens_request;
    const char *remote;
    struct digest agreed; /* of the changes that the user was asked about */
};

#define FIELD(name) offsetof(struct apply_flags, name)

static const struct option_spec options[] = {
    { "accept", OPTION_LIST, FIELD(options.accept), "PATH",
      "apply the hazards in this file or folder" },
    { "exclude", OPTION_LIST, FIELD(options.exclude), "PATH", "leave this file or folder out" },
    { "ignored", OPTION_FLAG, FIELD(options.with_ignored), NULL,
      "include the files that git ignores" },
    { "digest", OPTION_TEXT, FIELD(options.digest), "DIGEST",
      "apply only if the diff still has this digest" },
    { "branch", OPTION_TEXT, FIELD(options.branch), "NAME",
      "make or advance a branch, and leave the work tree alone" },
    { "squash", OPTION_FLAG, FIELD(options.squash), NULL,
      "with --branch: one commit of exactly the diff" },
    { "include-mine", OPTION_FLAG, FIELD(options.include_mine), NULL,
      "with --branch: let your own uncommitted work come too" },
    { "push", OPTION_FLAG, FIELD(pushes), NULL, "with --branch: push it, with your own login" },
    { "pr", OPTION_FLAG, FIELD(opens_request), NULL,
      "with --branch: push it, and open a pull request" },
    { "remote", OPTION_TEXT, FIELD(remote), "NAME", "push to this remote" },
    { "into", OPTION_TEXT, FIELD(into), "DIR", "the project has moved here; the box follows it" },
    { "interactive", OPTION_FLAG, FIELD(interactive), NULL, "show each file, and ask about it",
      'i' },
    { 0 },
};

static bool can_ask(void)
{
    return isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
}

static int check_flags(struct call *call, struct error *err)
{
    struct apply_flags *flags = call->flags;
    flags->options.is_for_push = flags->pushes || flags->opens_request;
    if (flags->options.is_for_push && !flags->options.branch)
        return fail(err, -EINVAL, "--push and --pr need --branch NAME");
    if (flags->remote && !flags->options.is_for_push)
        return fail(err, -EINVAL, "--remote needs --push or --pr");
    if (flags->interactive && !can_ask())
        return fail(err, -EINVAL,
                    "--interactive needs a terminal; use --accept and --exclude instead");
    if ((flags->options.squash || flags->options.include_mine) && !flags->options.branch)
        return fail(err, -EINVAL, "--squash and --include-mine need --branch NAME");
    return 0;
}

static int attempt(const struct state *state, const struct box *box,
                   const struct apply_options *chosen, struct apply_outcome *outcome,
                   struct error *err)
{
    AUTO(box_pause_end) struct box_pause pause = BOX_PAUSE_INIT;
    apply_outcome_free(outcome);
    TRY(box_pause(box, &pause, err));
    return workspace_apply(state, box, chosen, outcome, err);
}

/* Neither the box nor the workspace is locked while the user thinks. The digest makes sure that the
 * answers apply to exactly the changes that were asked about. */
static int apply_asking(const struct state *state, const struct box *box, struct apply_flags *flags,
                        struct apply_outcome *outcome, struct error *err)
{
    struct apply_options *chosen = &flags->options;
    if (flags->interactive) {
        TRY(ask_about_changes(state, box, true, chosen, &flags->agreed, err));
        chosen->digest = flags->agreed.text;
    }
    int result = attempt(state, box, chosen, outcome, err);
    if (result < 0 && outcome->has_unread_commits && can_ask()) {
        TRY(ask_to_read_commits(state, box, err));
        result = attempt(state, box, chosen, outcome, err);
    }
    if (result == 0 || outcome->hazards.keys.count == 0 || !can_ask())
        return result;
    flags->agreed = outcome->digest;
    chosen->digest = flags->agreed.text;
    strlist_free(&outcome->blockers);
    TRY(chosen->branch ? ask_about_commits(&outcome->hazards, chosen, err)
                       : ask_about_changes(state, box, false, chosen, &flags->agreed, err));
    return attempt(state, box, chosen, outcome, err);
}

static int print_json(const struct call *call, const struct apply_outcome *outcome,
                      const struct shipment *shipment, struct error *err)
{
    const struct box *box = &call->box;
    AUTO_JSON *result =
        json_pack("{s:s, s:s, s:s, s:I, s:I, s:I, s:o, s:o, s:o}", "box", box->name, "workspace",
                  box->workspace, "digest", outcome->digest.text, "files",
                  (json_int_t)outcome->files, "merged", (json_int_t)outcome->merged, "excluded",
                  (json_int_t)outcome->excluded, "branch", json_lossy(shipment->branch), "pushed",
                  json_lossy(shipment->remote), "pull_request", json_lossy(shipment->request));
    /* The work has arrived, so a failure to say so must not read as a refusal. */
    return json_print(result, err) < 0 ? say_error(err, EXIT_CORDON_FAILED) : 0;
}

static void report(const struct call *call, const struct apply_outcome *outcome)
{
    const struct box *box = &call->box;
    const struct apply_flags *flags = call->flags;
    const char *branch = flags->options.branch;
    if (branch && text_equal(outcome->tip.text, outcome->previous.text))
        say("the branch %s already has the work of box %s", branch, box->name);
    else if (branch)
        say("the %swork of box %s is on the %sbranch %s, in %s",
            outcome->previous.text[0] ? "later " : "", box->name,
            outcome->previous.text[0] ? "" : "new ", branch, box->workspace);
    else if (outcome->files == 0)
        say("box %s has no changes to apply", box->name);
    else
        say("applied %zu change%s from box %s to %s; `cordon undo %s` takes %s back",
            outcome->files, plural(outcome->files), box->name, box->workspace, box->name,
            outcome->files == 1 ? "it" : "them");
    if (outcome->merged > 0)
        say("merged with your edits in %zu file%s", outcome->merged, plural(outcome->merged));
    for (size_t i = 0; i < outcome->followed.keys.count; i++)
        say_of_path("a file that you had moved was merged under its new name,",
                    outcome->followed.values.items[i], NULL);
    if (outcome->excluded > 0)
        say("left %zu change%s in the box", outcome->excluded, plural(outcome->excluded));
    else if (!branch && outcome->files > 0 && flags->options.exclude.count > 0)
        say("--exclude matched no change; a PATH starts at the top of the workspace");
    if (outcome->gitlinks > 0)
        say("left %zu submodule pointer%s in the box; only --branch brings those",
            outcome->gitlinks, plural(outcome->gitlinks));
    if (outcome->has_commits && !branch)
        say("the box also made commits; `cordon apply %s --branch NAME` keeps them", box->name);
}

static int apply(struct call *call, struct error *err)
{
    const struct state *state = &call->state;
    struct box *box = &call->box;
    struct apply_flags *flags = call->flags;
    AUTO(apply_outcome_free) struct apply_outcome outcome = { 0 };
    if (flags->into)
        TRY(project_relocate(state, box, flags->into, err));
    if (selection_tidy(&flags->options.accept, box->workspace, err) < 0 ||
        selection_tidy(&flags->options.exclude, box->workspace, err) < 0)
        return say_error(err, EXIT_USAGE);
    AUTO(shipment_free) struct shipment shipment = { state, box, flags->options.branch };
    TRY(flags->options.is_for_push ? shipment_open(&shipment, flags->remote, err) : 0);
    if (apply_asking(state, box, flags, &outcome, err) < 0)
        return say_refusal(err, &outcome);
    if (!call->json)
        report(call, &outcome);
    if (flags->options.branch && unapplied_commits(state, box, GIT_USED, NULL) > 0)
        say("the box has more commits, on another branch or in a stash; check them out in "
            "`cordon run --name %s`, then apply again",
            box->name);
    if (flags->options.is_for_push)
        TRY(ship(&shipment, &outcome, flags->opens_request, can_ask(), err));
    return call->json ? print_json(call, &outcome, &shipment, err) : 0;
}

int verb_apply(char **argv)
{
    struct apply_flags flags = { 0 };
    struct call call = { apply, NEEDS_BOX, &flags, check_flags };
    const struct usage usage = {
        .synopsis = "cordon apply [BOX] [OPTIONS]",
        .summary = "Bring a box's changes to your files, merged with your own edits.",
        .groups = { { options, &flags }, { json_option, &call.json } },
        .max_operands = 1,
    };
    int code = call_perform(&call, &usage, argv);
    apply_options_free(&flags.options);
    return code;
}
