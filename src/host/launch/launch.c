#include "host/launch/launch.h"

#include "host/approvals/grants.h"
#include "host/control/console.h"
#include "host/launch/hidden_notice.h"
#include "host/launch/root.h"
#include "host/state/output_log.h"
#include "lib/base/fd.h"
#include "lib/base/spawn.h"
#include "lib/confine/identity.h"

/* Only the program's name: its arguments may hold anything. */
static json_t *describe_start(const struct run *run)
{
    json_t *engines = json_object();
    if (run->tier->engine_name)
        json_object_set_new(engines, run->tier->engine_name,
                            json_pack("{s:o, s:o}", "path", json_lossy(run->engine.path), "version",
                                      json_lossy(run->engine.version)));
    return json_pack("{s:s, s:o, s:s, s:o, s:s*, s:s*, s:o*}", "tier", run->tier->name, "engines",
                     engines, "version", CORDON_VERSION, "command",
                     json_lossy(run->handoff.command.argv.items[0]), "image",
                     run->box->image[0] ? run->box->image : NULL, "setup",
                     run->box->setup[0] ? run->box->setup : NULL, "emulated",
                     run->tier->is_machine && run->box->emulates ? json_true() : NULL);
}

/* *NETWORK_LINK is the box's end of its link to the gate. */
static int start_gate(struct handoff *handoff, int *network_link, struct error *err)
{
    AUTO_CLOSE int exchanges = -1, network = -1;
    if (fd_pair(&handoff->exchanges, &exchanges) < 0 || fd_pair(network_link, &network) < 0)
        return fail(err, -errno, "cannot make the gate's links: %m");
    return worker_spawn("gate", handoff->box.uid + 1, (int[]){ exchanges, network }, 2,
                        &handoff->gate, err);
}

static int limit_memory(struct run *run, struct error *err)
{
    uint64_t memory = run->policy->limits.memory;
    if (memory != UNLIMITED && !run->tier->is_machine &&
        cgroup_create(&run->handoff.cgroup, memory, err) < 0)
        return fail_advising(err, "the limit comes from %s, and `--memory unlimited` lifts it",
                             policy_origin(run->policy, "limits.memory"));
    return 0;
}

static int start_mirror(struct run *run, const struct launch *launch, struct error *err)
{
    struct linked_process *mirror = &run->handoff.mirror;
    AUTO_CLOSE int other_end = -1;
    if (fd_pair(&mirror->link, &other_end) < 0)
        return fail(err, -errno, "cannot start cordon-mirror: %m");
    return mirror->pid = run->tier->start_mirror(launch, other_end, err);
}

static int start_init(struct run *run, struct root_plan *plan, int network_link, struct error *err)
{
    struct handoff *handoff = &run->handoff;
    AUTO_CLOSE int control_link = -1, diagnostics = -1;
    if (fd_pair(&handoff->init.link, &control_link) < 0 ||
        fd_pipe(&handoff->diagnostics, &diagnostics) < 0)
        return fail(err, -errno, "cannot make the box's links: %m");
    const struct launch launch = {
        run->box,     run->policy, &run->engine,          plan,       control_link,
        network_link, diagnostics, handoff->cgroup.procs, run->state,
    };
    TRY(handoff->init.pid = run->tier->start(&launch, err));
    return run->tier->start_mirror ? start_mirror(run, &launch, err) : 0;
}

/* The gate starts first, so that it makes its certificate while the box is built. Nothing that the
 * user asked for runs yet: the monitor sends the command after init's self-check. */
static int start_processes(struct run *run, struct error *err)
{
    AUTO_CLOSE int network_link = -1;
    AUTO(root_plan_free) struct root_plan plan = { 0 };
    TRY(memory_protect(err));
    run->box->exit_code = NO_EXIT_CODE;
    run->box->is_half_made = run->box->is_throwaway;
    TRY(box_save(run->box, err));
    if (!run->is_helper)
        TRY(grants_merge_for_box(run->state, run->box, run->policy, run->handoff.traffic, err));
    TRY(start_gate(&run->handoff, &network_link, err));
    TRY(certificates_read(&run->policy->network, &run->handoff, err));
    TRY(environment_build(run, &run->handoff.environment, err));
    TRY(limit_memory(run, err));
    TRY(root_describe(run->state, run->box, run->policy, &run->programs, &plan, err));
    output_log_set_aside(run->box);
    say_hidden(&run->hidden, &plan.hidden);
    return start_init(run, &plan, network_link, err);
}

int run_launch(struct run *run, struct error *err)
{
    struct handoff *handoff = &run->handoff;
    /* A signal waits for the monitor, which puts the end that it causes on record. */
    sigset_t held = console_hold_signals();
    sigaddset(&held, SIGTSTP);
    sigprocmask(SIG_BLOCK, &held, NULL);
    signal(SIGPIPE, SIG_IGN);
    handoff->shares_kernel = run->tier->shares_kernel;
    handoff->is_machine = run->tier->is_machine;
    handoff->start_record = describe_start(run);
    /* A --once ends with its run, even if an earlier release stored its rule. */
    grants_spend(run->policy, NULL);
    handoff->stored_policy = policy_to_stored_json(run->policy);
    handoff->traffic = json_array();
    handoff->ca = json_object();
    if (start_processes(run, err) < 0)
        handoff->failure = *err;
    handoff->policy = policy_to_json(run->policy);
    int result = handoff_send(handoff, err);
    spawn_kill(&handoff->init.pid);
    spawn_kill(&handoff->mirror.pid);
    spawn_kill(&handoff->gate.pid);
    cgroup_remove(&handoff->cgroup);
    return result;
}
