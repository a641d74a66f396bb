/* cordon-summary: the last step of a run. The monitor starts it once the box has stopped, and shows
 * the user what it prints. It also takes the timed checkpoints. It links nothing of host/apply.
 *
 * Usage: cordon-summary ACTION BOX_ID DISK_LIMIT, with a stopped box's claim on descriptor 3. */
#include "host/checkpoint/checkpoint.h"
#include "host/diff/unapplied.h"
#include "host/state/removal.h"
#include "lib/base/options.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define CLAIM_FD 3

static struct checkpoint_request request = { CHECKPOINT_AUTOMATIC };

static int checkpoint(const struct state *state, struct box *box, struct error *err)
{
    if ((box_is_blank(box) && checkpoints_newest(box->fd) == 0) ||
        checkpoint_take(state, box, &request, NULL, err) >= 0)
        return 0;
    return fail_within(err, "cannot take a checkpoint of box %s", box->name);
}

static int checkpoint_timed(const struct state *state, struct box *box, struct error *err)
{
    request.cause = CHECKPOINT_TIMED;
    return checkpoint(state, box, err);
}

/* This spares a box that has only looked at its files a second walk over them. */
static bool is_as_at_start(const struct box *box, const struct unapplied_work *work)
{
    return work->files == 0 && !work->commits && !work->inner_commits &&
           record_count(box->fd) == 0 && checkpoints_newest(box->fd) == 0 &&
           !change_scan_sees_git_used(box);
}

static int count(const struct state *state, struct box *box, struct error *err)
{
    const char *name = box->name;
    struct unapplied_work work = { 0 };
    TRY(workspace_count(state, box, &work, err));
    if (!is_as_at_start(box, &work) && checkpoint(state, box, err) < 0)
        printf("%s\n", err->text);
    AUTO(proposal_free) struct proposal proposal = { 0 };
    if (box_proposal_load(box, &proposal, err) == 0 && proposal.title)
        printf("the box proposes, in its own words: %s\n", proposal.title);
    if (work.files > 0)
        printf("%zu file%s changed. Review with `cordon diff %s`, then `cordon apply %s`",
               work.files, work.files == 1 ? "" : "s", name, name);
    else if (work.commits)
        printf("the box made commits. Fetch them with `cordon apply %s --branch NAME`", name);
    else if (work.inner_commits)
        printf("no files changed, but git has new objects in a submodule; they stay in box %s",
               name);
    else if (work.staged || work.work_tree[0])
        printf("no files changed, but git holds uncommitted work in %s; it stays in box %s",
               work.staged ? "its index" : "a second work tree", name);
    else if (work.ignored > 0)
        printf("only files that git ignores changed. See them with `cordon diff %s --ignored`",
               name);
    else if (isatty(STDERR_FILENO))
        printf("no files changed. `cordon prune` removes boxes like this one");
    return 0;
}

static int discard(const struct state *state, struct box *box, struct error *err)
{
    int result = workspace_discard_if_settled(state, box, err);
    if (result == -EINPROGRESS)
        return fail_within(err, "box %s is kept in spite of --rm", box->name);
    TRY(result);
    printf("discarded box %s and its changes, as --rm asks; its audit log stays", box->name);
    return 0;
}

static const struct action {
    const char *name;
    int (*run)(const struct state *state, struct box *box, struct error *err);
} actions[] = {
    { "count", count },
    { "checkpoint", checkpoint },
    { "timed", checkpoint_timed },
    { "discard", discard },
    { "discard-unused", workspace_discard },
};

int main(int argc, char **argv)
{
    bool is_called_right = argc == 4 && parse_number(argv[3], UINT64_MAX, &request.disk_limit) == 0;
    for (size_t i = 0; is_called_right && i < COUNT(actions); i++) {
        if (!text_equal(argv[1], actions[i].name))
            continue;
        AUTO(state_close) struct state state = STATE_INIT;
        AUTO(box_close) struct box box = BOX_INIT;
        struct error err;
        box.lock = CLAIM_FD;
        if (state_open(&state, &err) < 0 || box_open(&state, argv[2], &box, &err) < 0 ||
            actions[i].run(&state, &box, &err) < 0)
            fputs(err.text, stdout);
        return 0;
    }
    say("cordon-summary is started by `cordon run`");
    return EXIT_USAGE;
}
