/* A child launches the box and becomes its monitor. It shares this process's claim on the box. */
#include "host/launch/helper_box.h"

#include "host/snapshot/workspace.h"
#include "lib/base/fd.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#include <signal.h>
#include <sodium.h>
#include <sys/mman.h>
#include <sys/prctl.h>

void helper_box_close(struct helper_box *helper)
{
    /* Without a reader, the monitor cannot be held up by its output. */
    close_fd(&helper->monitor.output);
    if (helper->monitor.pid > 0 && kill(helper->monitor.pid, SIGTERM) == 0)
        child_finish(&helper->monitor, NULL, 0, NULL, NULL);
    child_free(&helper->monitor);
    close_fd(&helper->report);
    if (helper->box.lock >= 0)
        box_destroy(helper->state, &helper->box, NULL);
    box_close(&helper->box);
}

int helper_box_create(const struct state *state, const struct policy *policy, const char *purpose,
                      struct helper_box *helper, struct error *err)
{
    struct box *box = &helper->box;
    helper->state = state;
    helper->policy = policy;
    snprintf(box->name, sizeof box->name, "%.40s-%08x", purpose, randombytes_random());
    text_copy(box->tier, sizeof box->tier, policy->tier);
    box->is_throwaway = box->is_half_made = true;
    TRY(box_create(state, box, err));
    TRY(workspace_create(state, box, -1, policy, false, NULL, err));
    return policy_save(box, policy, err);
}

/* Returns only on failure. The process then ends, so nothing is freed. */
static int launch(const struct helper_box *helper, char *const *argv, int report, struct error *err)
{
    static struct policy policy;
    static struct run run = { HANDOFF_INIT, &run.handoff.state, &run.handoff.box, &policy };
    run.handoff.state = *helper->state;
    run.handoff.box = helper->box;
    run.handoff.start_report = report;
    run.handoff.is_new = run.is_helper = true;
    if (strlist_add_all(&run.handoff.command.argv, argv) < 0)
        return fail_memory(err);
    TRY(policy_copy(helper->policy, &policy, err));
    policy.checkpoint_ms = 0;
    TRY(tier_find(policy.tier, &run.tier, err));
    TRY(run_prepare_tier(&run, err));
    return run_launch(&run, err);
}

static _Noreturn void become_monitor(const struct helper_box *helper, char *const *argv,
                                     pid_t parent, int output, int report)
{
    struct error err;
    int errors = helper->monitor.errors < 0 ? output : helper->monitor.errors;
    signals_reset();
    buf_reset(say_remembered());
    if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != parent ||
        dup2(output, STDOUT_FILENO) < 0 || dup2(errors, STDERR_FILENO) < 0 || chdir("/") < 0)
        _exit(EXIT_CORDON_FAILED);
    const int own[] = { helper->state->fd, helper->box.fd, helper->box.lock, report };
    fd_close_others(own, COUNT(own));
    close(STDIN_FILENO);
    if (fd_fill_standard() < 0)
        _exit(EXIT_CORDON_FAILED);
    launch(helper, argv, report, &err);
    fd_write_all(report, &err, sizeof err);
    _exit(EXIT_CORDON_FAILED);
}

int helper_box_start(struct helper_box *helper, char *const *argv, unsigned capture,
                     struct error *err)
{
    struct child *monitor = &helper->monitor;
    AUTO_CLOSE int its_output = -1, its_report = -1;
    const pid_t self = getpid();
    child_free(monitor);
    monitor->path = MONITOR_PROGRAM;
    if (fd_pipe(&monitor->output, &its_output) < 0 || fd_pipe(&helper->report, &its_report) < 0 ||
        (capture & CAPTURE_ERRORS && (monitor->errors = memfd_create("errors", MFD_CLOEXEC)) < 0) ||
        (monitor->pid = fork()) < 0)
        return fail(err, -errno, "cannot start box %s: %m", helper->box.name);
    if (monitor->pid == 0)
        become_monitor(helper, argv, self, its_output, its_report);
    return 0;
}

/* The monitor sends why it ended the box, or an empty text if the command ended by itself. */
int helper_box_result(struct helper_box *helper, struct error *err)
{
    AUTO_CLOSE int report = take_fd(&helper->report);
    struct error why;
    if (fd_read_exactly(report, &why, sizeof why) < 0)
        return fail(err, -ECHILD, "the monitor of box %s was killed", helper->box.name);
    return why.text[0] ? fail(err, -EIO, "%s", why.text) : helper->monitor.exit_code;
}
