/* cordon-fleet: `cordon fleet` on the submitter, and the commands that run on the nodes. */
#include "lib/base/fd.h"
#include "lib/base/say.h"
#include "lib/confine/identity.h"
#include "services/fleet/follow.h"
#include "services/fleet/node.h"
#include "services/fleet/submit.h"

#include <signal.h>

#define CLAIM_INTERVAL_US 200000

struct invocation {
    struct submit_flags submit;
    bool json;
    bool gives_up;
    struct strlist operands;
    struct state state;
    struct batch batch;
    struct error err;
};

#define FLAG(field) offsetof(struct invocation, field)

static const struct option_spec no_options[] = { { 0 } };

static const struct option_spec run_options[] = {
    { "workspace", OPTION_TEXT, FLAG(submit.workspace), "DIR",
      "default: the git work tree, else here" },
    { "cpu", OPTION_TEXT, FLAG(submit.megahertz), "MHZ", "what each task reserves; default 500" },
    { "node-program", OPTION_TEXT, FLAG(submit.program), "PATH",
      "cordon-fleet on the nodes; default: where it is here" },
    { 0 },
};

static const struct option_spec stop_options[] = {
    { "abandon", OPTION_FLAG, FLAG(gives_up), NULL, "give up the tasks that cannot be reached" },
    { 0 },
};

static void invocation_free(struct invocation *self)
{
    batch_close(&self->batch);
    state_close(&self->state);
    strlist_free(&self->operands);
    policy_flags_free(&self->submit.policy);
}

static int report(struct invocation *self)
{
    const struct batch *batch = &self->batch;
    AUTO_BUF struct buf counts = { 0 };
    batch_count(batch, &counts);
    say("batch %s: %s", batch->folder.id, buf_text(&counts));
    AUTO_JSON *description = self->json ? batch_describe(batch) : NULL;
    return self->json ? json_print(description, &self->err) : 0;
}

/* Gives the exit code. */
static int follow(struct invocation *self)
{
    struct batch *batch = &self->batch;
    if (batch->folder.lock < 0 && box_is_running(&batch->folder))
        say("waiting for the `cordon fleet` that is collecting batch %s", batch->folder.id);
    int result = 0;
    while (batch->folder.lock < 0 && (result = box_claim(&batch->folder, &self->err)) == -EBUSY)
        usleep(CLAIM_INTERVAL_US);
    TRY(result);
    TRY(batch_load_outcomes(batch, &self->err));
    TRY(batch_follow(batch, self->gives_up, &self->err));
    TRY(report(self));
    if (!batch_is_settled(batch))
        say("`cordon fleet collect` asks again, and `cordon fleet stop --abandon` gives up");
    for (const struct task *task = batch->tasks; task->name; task++)
        if (task->state != TASK_DONE || task->exit_code != 0)
            return EXIT_REFUSED;
    return 0;
}

static int run(struct invocation *self)
{
    struct batch *batch = &self->batch;
    int result =
        batch_submit(&self->state, self->operands.items[0], &self->submit, batch, &self->err);
    if (result < 0)
        return say_error(&self->err, result == -EINVAL ? EXIT_USAGE : EXIT_REFUSED);
    say("submitted batch %s. If this is interrupted, `cordon fleet collect` goes on",
        batch->folder.id);
    return follow(self);
}

static int open_batch(struct invocation *self)
{
    const char *word = self->operands.count ? self->operands.items[0] : NULL;
    TRY(batch_open(&self->state, word, &self->batch, &self->err));
    return cluster_open(&self->batch.cluster, &self->err);
}

static int status(struct invocation *self)
{
    struct batch *batch = &self->batch;
    TRY(open_batch(self));
    bool cluster_failed = !batch_is_settled(batch) && batch_refresh(batch, &self->err) < 0;
    if (cluster_failed) {
        say("%s", self->err.text);
        batch_mark_unknown(batch, "the cluster did not answer");
    }
    for (const struct task *task = batch->tasks; task->name && !self->json; task++) {
        AUTO_BUF struct buf shown = { 0 };
        task_show(task, &shown);
        printf("%-20s %s\n", task->name, buf_text(&shown));
    }
    fflush(stdout);
    TRY(report(self));
    return cluster_failed ? EXIT_REFUSED : 0;
}

static int collect(struct invocation *self)
{
    TRY(open_batch(self));
    return follow(self);
}

static int stop(struct invocation *self)
{
    struct batch *batch = &self->batch;
    TRY(open_batch(self));
    if (!batch_is_settled(batch))
        TRY(cluster_stop_tasks(batch->cluster, &batch->job, &self->err));
    TRY(follow(self));
    return batch_is_settled(batch) ? 0 : EXIT_REFUSED;
}

static int invoke(int (*act)(struct invocation *self), const struct option_spec *options,
                  const char *synopsis, const char *summary, char **argv)
{
    AUTO(invocation_free) struct invocation self = { .state = STATE_INIT, .batch = BATCH_INIT };
    const struct usage usage = {
        .synopsis = synopsis,
        .summary = summary,
        .groups = { { options, &self },
                    { json_option, &self.json },
                    { act == run ? policy_options : NULL, &self.submit.policy } },
        .min_operands = act == run,
        .max_operands = 1,
    };
    if (options_parse(&usage, argv, &self.operands, &self.err) < 0)
        return say_error(&self.err, EXIT_USAGE);
    int code = state_open(&self.state, &self.err) ?: act(&self);
    return code < 0 ? say_error(&self.err, EXIT_REFUSED) : code;
}

static int verb_run(char **argv)
{
    return invoke(run, run_options, "cordon fleet run TASKS.jsonl [OPTIONS]",
                  "Run each line's {\"name\",\"command\":[...]} on the cluster that NOMAD_ADDR "
                  "names. Results arrive as stopped boxes.",
                  argv);
}

static int verb_status(char **argv)
{
    return invoke(status, no_options, "cordon fleet status [BATCH]",
                  "Show the state of each task. Without BATCH: the newest of this workspace.",
                  argv);
}

static int verb_collect(char **argv)
{
    return invoke(collect, no_options, "cordon fleet collect [BATCH]",
                  "Go on where an interrupted `cordon fleet run` left off.", argv);
}

static int verb_stop(char **argv)
{
    return invoke(stop, stop_options, "cordon fleet stop [BATCH] [--abandon]",
                  "Cancel the queued tasks, stop the running ones, and bring their work home.",
                  argv);
}

static int verb_fleet(char **argv)
{
    static const struct verb verbs[] = {
        { "run", verb_run, "run a file of tasks across the cluster" },
        { "status", verb_status, "show the state of each task" },
        { "collect", verb_collect, "resume, and bring the results home" },
        { "stop", verb_stop, "stop a batch's tasks" },
        { 0 },
    };
    return verbs_dispatch("cordon fleet", verbs, argv);
}

static int verb_keep(char **argv)
{
    pause();
    return 0;
}

int main(int argc, char **argv)
{
    static const struct verb steps[] = {
        { "fleet", verb_fleet, "what `cordon fleet` runs" },
        { "task", verb_node_task, "on a node: run one task" },
        { "serve", verb_node_serve, "on a node: answer the submitter" },
        { "keep", verb_keep, "on a node: wait, so that it can be reached" },
        { 0 },
    };
    if (argc < 1 || fd_fill_standard() < 0 || sodium_init() < 0)
        return EXIT_CORDON_FAILED;
    fd_raise_limit();
    identity_leave_namespace_root();
    signal(SIGPIPE, SIG_IGN);
    return verbs_dispatch(FLEET_PROGRAM, steps, argv);
}
