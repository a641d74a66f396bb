/* A child makes the fork, launches it and becomes its monitor, which discards it at the end. The
 * child gets SIGTERM if this process dies. The fork stays half made, so if the child is killed too,
 * the next command that lists the boxes removes it. */
#include "host/copy/check.h"

#include "host/control/control.h"
#include "host/copy/fork.h"
#include "host/copy/interrupt.h"
#include "host/launch/launch.h"
#include "lib/base/child.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#include <sodium.h>
#include <sys/param.h>
#include <sys/prctl.h>

#define LINE_MAX_SHOWN (4 * KIB)
#define POLL_STEP_MS 100

struct check {
    const struct state *state;
    const struct box *box;
    char *const *argv;
    char name[BOX_NAME_MAX + 1]; /* of the fork */
};

/* Returns only on failure. The process then ends, so nothing is freed. */
static int launch(const struct check *check, int report, struct error *err)
{
    static struct policy policy;
    static struct run run = { HANDOFF_INIT, &run.handoff.state, &run.handoff.box, &policy };
    static struct box parent = BOX_INIT;
    run.handoff.start_report = report;
    run.handoff.command.folder = start_folder(check->box);
    run.box->is_throwaway = run.handoff.removes_box = true;
    text_copy(run.box->name, sizeof run.box->name, check->name);
    if (strlist_add_all(&run.handoff.command.argv, check->argv) < 0)
        return fail_memory(err);
    TRY(state_open(run.state, err));
    TRY(box_open(run.state, check->box->id, &parent, err));
    TRY(fork_make(run.state, &parent, -1, run.box, err));
    /* Boxes of any project can be compared from any folder. */
    if (chdir("/") < 0)
        return fail(err, -errno, "cannot leave the current folder: %m");
    TRY(run_prepare_box(&(struct run_flags){ .no_publish = true }, &run, err));
    policy.checkpoint_ms = 0;
    return run_launch(&run, err);
}

static _Noreturn void become_monitor(const struct check *check, pid_t parent, int output,
                                     int report)
{
    struct error err;
    signals_reset();
    if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != parent ||
        fds_arrange((int[]){ -1, output, output }, 3, &report) < 0)
        _exit(EXIT_CORDON_FAILED);
    launch(check, report, &err);
    fd_write_all(report, &err, sizeof err);
    _exit(EXIT_CORDON_FAILED);
}

static int start(const struct check *check, struct child *child, int *report, struct error *err)
{
    AUTO_CLOSE int its_output = -1, its_report = -1;
    const pid_t self = getpid();
    child->path = MONITOR_PROGRAM;
    if (fd_pipe(&child->output, &its_output) < 0 || fd_pipe(report, &its_report) < 0 ||
        (child->pid = fork()) < 0)
        return fail(err, -errno, "cannot start the check: %m");
    if (child->pid == 0)
        become_monitor(check, self, its_output, its_report);
    return 0;
}

/* Shows the whole lines in OUTPUT, or with IS_LAST all of it, and drops them. */
static void show_lines(const char *name, struct buf *output, bool is_last)
{
    size_t done = 0;
    while (done < output->len) {
        const char *line = output->data + done;
        size_t len = MIN(output->len - done, LINE_MAX_SHOWN);
        const char *end = memchr(line, '\n', len);
        if (!end && len < LINE_MAX_SHOWN && !is_last)
            break;
        len = end ? (size_t)(end - line) : len;
        AUTO_BUF struct buf shown = { 0 };
        text_escape(&shown, line, len, ESCAPE_LINES);
        fprintf(stderr, "%s | %s\n", name, buf_text(&shown));
        done += len + (end != NULL);
    }
    buf_consume(output, done);
}

static int follow(const struct check *check, struct child *child, struct error *err)
{
    AUTO_BUF struct buf output = { 0 };
    bool is_told = false;
    while (child->pid > 0 || child->output >= 0) {
        if (!is_told && child->pid > 0 && interrupt_is_pending())
            is_told = kill(child->pid, SIGTERM) == 0;
        int result = child_poll(child, &output, POLL_STEP_MS);
        if (result < 0)
            return fail(err, result, "cannot follow the check: %m");
        show_lines(check->box->name, &output, child->output < 0);
    }
    return child->exit_code;
}

/* The monitor sends why it ended the box, or an empty text if the command ended by itself. */
static int judge(const struct check *check, int code, int report, struct error *err)
{
    struct error why;
    if (fd_read_exactly(report, &why, sizeof why) < 0)
        return fail(err, -ECHILD, "its monitor was killed");
    if (why.text[0] && code == EXIT_CORDON_FAILED)
        return fail(err, -EIO, "%s", why.text);
    if (why.text[0])
        say("%s: %s", check->box->name, why.text);
    return code;
}

/* Listing the boxes removes a fork that no process has claimed. */
static void sweep(const struct check *check)
{
    AUTO(box_close) struct box left = BOX_INIT;
    struct error ignored;
    if (box_find_named(check->state, check->name, &left, &ignored) < 0)
        return;
    control_await_stop(&left);
    box_find_named(check->state, check->name, &left, &ignored);
}

int check_run(const struct state *state, const struct box *box, char *const *argv,
              struct error *err)
{
    struct check check = { state, box, argv };
    snprintf(check.name, sizeof check.name, "%.40s-check-%08x", box->name, randombytes_random());
    HOLD_INTERRUPTS;
    struct child child = CHILD_INIT;
    AUTO_CLOSE int report = -1;
    int code = start(&check, &child, &report, err) ?: follow(&check, &child, err);
    child_free(&child);
    sweep(&check);
    return code < 0 ? code : judge(&check, code, report, err);
}
