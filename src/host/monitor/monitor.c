/* The monitor's event loop, and how a run ends. The first reason to end decides the exit code, and
 * the box is gone before the monitor exits. */
#include "host/monitor/internal.h"
#include "host/monitor/viewers.h"
#include "lib/base/options.h"
#include "lib/base/say.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <signal.h>

/* A reader of `exec` may delay the end, but only a reader of the main command may prevent it. */
#define EXEC_OUTPUT_MS 5000
#define SAVING_MS 300000
#define SAVING_AFTER_LIMIT_MS 20000

static void on_deadline(evutil_socket_t fd, short what, void *context)
{
    const struct monitor *monitor = context;
    if (monitor->phase != PHASE_OVER)
        event_base_loopbreak(monitor->context.loop);
}

static void shorten_deadline(struct monitor *monitor, unsigned grace_ms)
{
    const struct timeval grace = { grace_ms / 1000, grace_ms % 1000 * 1000L };
    uint64_t due = monotonic_milliseconds() + grace_ms;
    if (monitor->deadline_due != 0 && monitor->deadline_due <= due)
        return;
    monitor->deadline_due = due;
    evtimer_add(monitor->deadline, &grace);
}

void monitor_end(struct monitor *monitor, int exit_code, const char *why, int signal,
                 unsigned grace_ms)
{
    if (monitor->exit_code == NO_EXIT_CODE && exit_code != NO_EXIT_CODE) {
        monitor->exit_code = exit_code;
        error_set(&monitor->why, -ECANCELED, "%s", why ? why : "");
    }
    if (signal && monitor->has_started)
        job_signal(monitor, MAIN_JOB, signal);
    if (grace_ms != NO_DEADLINE)
        shorten_deadline(monitor, monitor->has_started ? grace_ms : 0);
}

void monitor_end_if_delivered(void *owner)
{
    struct monitor *monitor = owner;
    if (monitor->phase != PHASE_RUNNING || !monitor->command_ended ||
        !viewers_have_all(monitor->viewers))
        return;
    if (clients_await_output(monitor))
        shorten_deadline(monitor, EXEC_OUTPUT_MS);
    else
        event_base_loopbreak(monitor->context.loop);
}

static void stop_for(struct monitor_context *context, const struct error *why)
{
    monitor_end((struct monitor *)context, EXIT_CORDON_FAILED, why->text, 0, 0);
}

bool monitor_record(struct monitor *monitor, const char *event, enum audit_source source,
                    json_t *fields)
{
    struct error err;
    bool recorded = audit_record(monitor->context.audit, event, source, fields, &err) == 0;
    if (!recorded)
        stop_for(&monitor->context, &err);
    return recorded;
}

/* Init saves a writable system before it reports the command's end. The box has no network while
 * it does, since its root could stall that. */
static void await_saved_system(struct monitor *monitor)
{
    if (!monitor->context.policy->system.sudo || !monitor->has_started || monitor->command_ended ||
        monitor->exit_code == EXIT_CORDON_FAILED)
        return;
    monitor_end(monitor, EXIT_KILLED, NULL, SIGKILL, NO_DEADLINE);
    monitor->is_ending = true;
    spawn_kill(&monitor->run->gate.pid);
    uint64_t due =
        monotonic_milliseconds() + (monitor->why.text[0] ? SAVING_AFTER_LIMIT_MS : SAVING_MS);
    while (!monitor->command_ended && !monitor->is_init_gone && monotonic_milliseconds() < due)
        event_base_loop(monitor->context.loop, EVLOOP_ONCE);
    if (!monitor->command_ended)
        say("the box's system stays as it was last saved");
}

static int run_box(struct monitor *monitor, struct error *err)
{
    monitor->context.loop = event_base_new();
    monitor->deadline =
        monitor->context.loop ? evtimer_new(monitor->context.loop, on_deadline, monitor) : NULL;
    if (!monitor->deadline)
        return fail(err, -errno, "cannot start the event loop: %m");
    TRY(signals_watch(monitor, err));
    TRY(boot_begin(monitor, err));
    event_base_dispatch(monitor->context.loop);
    await_saved_system(monitor);
    mirror_finish(monitor);
    return 0;
}

/* Lets the aborted streams close their descriptors. */
static void flush_streams(struct monitor *monitor)
{
    if (monitor->context.loop)
        event_base_loop(monitor->context.loop, EVLOOP_NONBLOCK);
}

static void add_last_words(struct monitor *monitor)
{
    struct evbuffer *words = monitor->diagnostics ? monitor->diagnostics->input : NULL;
    size_t len = words ? evbuffer_get_length(words) : 0;
    const char *text = len > 0 ? (const char *)evbuffer_pullup(words, -1) : NULL;
    AUTO_BUF struct buf shown = { 0 };
    if (text && monitor->exit_code == EXIT_CORDON_FAILED && monitor->why.text[0] &&
        text_escape(&shown, text, len - (text[len - 1] == '\n'), ESCAPE_LINE) == 0)
        error_set(&monitor->why, -EIO, "%s; its last words were: %s", monitor->why.text,
                  shown.data);
    stream_abort(&monitor->diagnostics);
}

static void stop_box(struct monitor *monitor)
{
    signals_unwatch();
    free_event(&monitor->detach);
    clients_close(monitor);
    ports_close(monitor);
    spawn_kill(&monitor->run->init.pid);
    monitor->phase = PHASE_OVER;
    link_free(&monitor->link);
    mirror_stop(monitor);
    watchdog_stop(monitor);
    cgroup_remove(&monitor->run->cgroup);
    if (monitor->exit_code == NO_EXIT_CODE)
        monitor->exit_code = EXIT_KILLED;
}

static void record_end(struct monitor *monitor)
{
    struct error err;
    monitor->context.box->exit_code = monitor->exit_code;
    if (box_save(monitor->context.box, &err) < 0)
        say("%s", err.text);
    if (monitor->context.audit &&
        audit_record(monitor->context.audit, "stop", SOURCE_HOST,
                     json_pack("{s:i}", "exit_code", monitor->exit_code), &err) < 0 &&
        !monitor->why.text[0])
        say("%s", err.text);
    audit_close(&monitor->context.audit);
}

static void release_box(struct monitor *monitor)
{
    report_failure(monitor);
    if (monitor->egress)
        egress_summarise(monitor->egress,
                         !monitor->run->removes_box && !monitor->run->box.is_throwaway);
    spawn_kill(&monitor->run->gate.pid);
    egress_stop(&monitor->egress);
    approvals_stop(&monitor->approvals);
    record_end(monitor);
    report_summary(monitor);
    /* The claim goes first, so that the clients who waited find the box stopped. */
    close_fd(&monitor->context.box->lock);
    clients_free(monitor);
    flush_streams(monitor);
}

/* Lost output changes what `cordon run` exits with, but not the box's own code. */
static int exit_code_for_output(const struct monitor *monitor, bool was_cut)
{
    struct error err;
    if (!monitor->why.text[0] && console_check_output(&monitor->console, &err) < 0)
        return say_error(&err, EXIT_CORDON_FAILED);
    if (!was_cut || monitor->exit_code != 0)
        return monitor->exit_code;
    say(OUTPUT_WAS_CUT);
    return EXIT_CORDON_FAILED;
}

static int shut_down(struct monitor *monitor)
{
    bool is_cut = viewers_owe(monitor->viewers, monitor->own_viewer);
    stop_box(monitor);
    flush_streams(monitor);
    add_last_words(monitor);
    if (monitor->why.text[0] && monitor->run->in_background)
        viewers_log(monitor->viewers, monitor->why.text);
    say_divert(NULL, NULL);
    say_hold();
    viewers_free(&monitor->viewers);
    flush_streams(monitor);
    /* A reader that has stalled, such as a pager, must not hold up `stop`, `wait` and `rm`. */
    bool is_stalled = monitor->has_console && !console_drains_soon(&monitor->console);
    if (monitor->has_console && !is_stalled)
        console_close(&monitor->console);
    if (monitor->console.has_drawn && isatty(STDERR_FILENO))
        say_again();
    release_box(monitor);
    if (is_stalled)
        console_close(&monitor->console);
    say_release();
    return exit_code_for_output(monitor, is_cut);
}

int monitor_run(struct handoff *run, struct policy *policy)
{
    struct monitor monitor = {
        .context = { NULL, &run->state, &run->box, policy, NULL, stop_for, boot_policy_changed },
        .run = run,
        .phase = PHASE_BOOTING,
        .exit_code = NO_EXIT_CODE,
    };
    struct error err;
    if (run_box(&monitor, &err) < 0) {
        monitor.exit_code = EXIT_CORDON_FAILED;
        monitor.why = err;
    }
    int exit_code = shut_down(&monitor);
    free_event(&monitor.deadline);
    if (monitor.context.loop)
        event_base_free(monitor.context.loop);
    return exit_code;
}
