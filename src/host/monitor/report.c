/* What the monitor tells `cordon run` and its user, at the start and at the end. */
#include "host/monitor/internal.h"
#include "host/monitor/summary.h"
#include "lib/base/fd.h"
#include "lib/base/say.h"

/* Gives false if no `cordon run --detach` is waiting for it. */
static bool send_start_report(struct handoff *run, const struct error *outcome)
{
    AUTO_CLOSE int report = take_fd(&run->start_report);
    return report >= 0 && fd_write_all(report, outcome, sizeof *outcome) == 0;
}

void report_start(struct monitor *monitor)
{
    struct handoff *run = monitor->run;
    struct error err;
    /* Only now, so that flags with which a box cannot start do not stick to it. */
    if (!run->is_new &&
        json_write_file(run->box.fd, STORED_POLICY, run->stored_policy, SURVIVES_KILL, &err) < 0)
        say("%s", err.text);
    /* In the background, standard input is /dev/null. */
    if (run->in_background)
        dup2(STDIN_FILENO, STDERR_FILENO);
    if (!run->box.is_throwaway)
        send_start_report(run, &(struct error){ 0 });
}

/* A throw-away fork reports only now, and always, so that `compare` can tell its command's exit
 * code from a failure of Cordon's. */
void report_failure(struct monitor *monitor)
{
    if (monitor->run->box.is_throwaway && send_start_report(monitor->run, &monitor->why))
        return;
    if (monitor->why.text[0] && !send_start_report(monitor->run, &monitor->why))
        say_error(&monitor->why, 0);
}

/* A new box that never ran holds no work. One that was to start again holds its old work. */
static char *summary_action(const struct monitor *monitor)
{
    if (monitor->run->box.is_throwaway)
        return monitor->run->removes_box ? "discard-unused" : NULL;
    if (!monitor->has_started)
        return monitor->run->is_new ? "discard-unused" : NULL;
    if (monitor->run->removes_box)
        return "discard";
    return monitor->run->in_background ? "checkpoint" : "count";
}

static int run_summary(const struct monitor *monitor, char *action, struct buf *text,
                       struct error *err)
{
    AUTO(child_free) struct child child = CHILD_INIT;
    TRY(summary_start(monitor->run, action, monitor->context.policy->limits.disk,
                      monitor->run->box.lock, &child, err));
    int code = child_finish(&child, text, 0, NULL, err);
    return code > 0 ? fail(err, -EIO, "cordon-summary exited with %d", code) : code;
}

void report_summary(const struct monitor *monitor)
{
    char *action = summary_action(monitor);
    AUTO_BUF struct buf text = { 0 };
    struct error err;
    if (action && run_summary(monitor, action, &text, &err) < 0)
        say("%s", err.text);
    else if (text.len > 0)
        say("%s", text.data);
}
