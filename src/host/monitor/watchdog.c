/* The limits that the monitor enforces, by checking ten times a second. It reads them from the
 * policy each time, so a grant takes effect at once. It also times the checkpoints. */
#include "host/monitor/internal.h"
#include "host/monitor/measurement.h"
#include "host/monitor/memory_use.h"
#include "host/monitor/summary.h"
#include "lib/base/options.h"
#include "lib/base/units.h"

#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>
#include <sys/statvfs.h>

#define CHECK_INTERVAL_US 100000
#define BOOT_TIMEOUT_MS 120000
/* A box is stopped when the free space shrinks below both this and a twentieth of the disk. */
#define RESERVE_MAX (512 * MIB)
#define RESERVE_SHARE 20
#define RESERVE_INODES_MAX 32768
/* The host is short of memory when less than a twentieth is available. */
#define MEMORY_RESERVE_SHARE 20
#define MAIN_CONSUMER_SHARE 3
/* A box decides how much is recorded, and its log outlasts it. */
#define LOG_GROWTH_MAX (1024 * MIB)

struct watchdog {
    struct event *timer;
    uint64_t born;
    uint64_t command_started; /* 0 until it has */
    uint64_t most_free;
    uint64_t most_inodes;
    uint64_t most_memory; /* that the host has had available during this run */
    struct measurement memory;
    uint64_t log_size; /* at the start of this run */
    struct measurement disk;
    uint64_t in_memory_before; /* what init had reported when that measurement began */
    bool has_hit_limit;
    struct child checkpoint; /* takes the timed one, while the box runs on */
    uint64_t checkpoint_ended;
};

/* A limit outranks whatever else ended the box at the same moment. */
__attribute__((format(printf, 4, 5))) static void
stop_at_limit(struct monitor *monitor, const char *limit, int exit_code, const char *format, ...)
{
    if (exit_code == EXIT_CORDON_FAILED)
        mirror_abandon(monitor->mirror);
    if (monitor->watchdog->has_hit_limit)
        return;
    monitor->watchdog->has_hit_limit = true;
    monitor->exit_code = NO_EXIT_CODE;
    char why[sizeof monitor->why.text];
    va_list args;
    va_start(args, format);
    vsnprintf(why, sizeof why, format, args);
    va_end(args);
    monitor_end(monitor, exit_code, why, SIGKILL,
                exit_code == EXIT_TIME_LIMIT ? LAST_OUTPUT_MS : 0);
    monitor_record(monitor, "limit", SOURCE_HOST, json_pack("{s:s}", "limit", limit));
}

static void check_time(struct monitor *monitor, uint64_t now)
{
    struct watchdog *watchdog = monitor->watchdog;
    uint64_t limit = monitor->context.policy->limits.time_ms;
    if (monitor->has_started && watchdog->command_started == 0)
        watchdog->command_started = now;
    if (!monitor->has_started && now - watchdog->born > BOOT_TIMEOUT_MS)
        stop_at_limit(monitor, "start", EXIT_CORDON_FAILED,
                      "the box did not start within %s; `cordon doctor` may tell why",
                      format_duration(BOOT_TIMEOUT_MS).text);
    else if (monitor->has_started && now - watchdog->command_started >= limit)
        stop_at_limit(monitor, "time", EXIT_TIME_LIMIT,
                      "the box reached its time limit of %s; --time sets it",
                      format_duration(limit).text);
    else if (monitor->has_started && monitor->run->stop_at && time(NULL) >= monitor->run->stop_at)
        stop_at_limit(monitor, "time", EXIT_TIME_LIMIT,
                      "the box reached the timeout that its client set");
}

static void check_memory(struct monitor *monitor)
{
    enum cgroup_state state = cgroup_state(&monitor->run->cgroup);
    if (state == CGROUP_UNLIMITED)
        stop_at_limit(monitor, "memory", EXIT_CORDON_FAILED,
                      "the box was stopped because its cgroup lost its memory limit");
    else if (state == CGROUP_OUTER_LIMIT)
        stop_at_limit(monitor, "memory", EXIT_KILLED,
                      "the machine, or the unit that started Cordon, ran out of memory");
    else if (state == CGROUP_RAN_OUT)
        stop_at_limit(monitor, "memory", EXIT_KILLED,
                      "the box reached its memory limit of %s; --memory sets it",
                      format_size(monitor->context.policy->limits.memory).text);
}

/* The box is the main consumer if it holds a third of the most memory that was available during
 * this run, and enough that stopping it ends the shortage. */
static void judge_memory_use(struct monitor *monitor, const struct host_memory *host, int result,
                             uint64_t held)
{
    struct error why;
    if (result < 0)
        error_set(&why, result, "the box's memory cannot be accounted for: %m");
    else if (held >= MAX(monitor->watchdog->most_memory / MAIN_CONSUMER_SHARE,
                         host->total / MEMORY_RESERVE_SHARE))
        error_set(&why, -ENOMEM, "the box holds %s", format_size(held).text);
    else
        return;
    stop_at_limit(monitor, "memory", EXIT_KILLED,
                  "the box was stopped because this machine has only %s of memory left, and %s; "
                  "its work is kept",
                  format_size(host->available).text, why.text);
}

/* The box is measured only while the host is short of memory. */
static void check_host_memory(struct monitor *monitor)
{
    struct watchdog *watchdog = monitor->watchdog;
    const struct host_memory host = memory_of_host();
    watchdog->most_memory = MAX(watchdog->most_memory, host.available);
    uint64_t held = 0;
    int result = 0;
    if (host.available >= host.total / MEMORY_RESERVE_SHARE) {
        measurement_cancel(&watchdog->memory);
        return;
    }
    if (measurement_is_done(&watchdog->memory))
        result = measurement_finish(&watchdog->memory, &held);
    else if (measurement_is_due(&watchdog->memory))
        result = measurement_begin_memory(monitor->context.box, monitor->run->init.pid,
                                          &watchdog->memory);
    judge_memory_use(monitor, &host, result, held);
}

/* On a disk that was nearly full to begin with, the box may take half of what was left. */
static bool runs_short(uint64_t available, uint64_t total, uint64_t reserve_max, uint64_t *most)
{
    *most = MAX(*most, available);
    return available < MIN(MIN(reserve_max, total / RESERVE_SHARE), *most / 2);
}

static void check_free_space(struct monitor *monitor)
{
    struct watchdog *watchdog = monitor->watchdog;
    struct statvfs disk;
    if (fstatvfs(monitor->context.box->fd, &disk) < 0)
        return;
    uint64_t available = (uint64_t)disk.f_bavail * disk.f_frsize;
    bool lacks_bytes = runs_short(available, (uint64_t)disk.f_blocks * disk.f_frsize, RESERVE_MAX,
                                  &watchdog->most_free);
    if (lacks_bytes ||
        runs_short(disk.f_favail, disk.f_files, RESERVE_INODES_MAX, &watchdog->most_inodes))
        stop_at_limit(monitor, "disk", EXIT_CORDON_FAILED,
                      "the box was stopped because the disk under %s has only %s left; its work is "
                      "kept, and `cordon prune --trash` makes room",
                      monitor->context.state->path,
                      lacks_bytes ? format_size(available).text : "a few inodes");
}

static void check_log(struct monitor *monitor)
{
    uint64_t limit = MIN(monitor->context.policy->limits.disk, LOG_GROWTH_MAX);
    if (audit_own_size(monitor->context.audit) > monitor->watchdog->log_size + limit)
        stop_at_limit(monitor, "disk", EXIT_CORDON_FAILED,
                      "the box's audit log grew past its disk limit of %s for one run; its work is "
                      "kept, and `cordon run --name %s` starts it again",
                      format_size(limit).text, monitor->context.box->name);
}

int watchdog_on_disk_use(void *owner, struct reader *fields)
{
    struct disk_report *report = &((struct monitor *)owner)->disk_report;
    report->in_memory = reader_u64(fields);
    report->own_disk_growth = reader_u64(fields);
    TRY(reader_finish(fields));
    return report->in_memory <= INT64_MAX && report->own_disk_growth <= INT64_MAX ? 0 : -EBADMSG;
}

/* Init's report can only add to what the host found. A guest's disk and the host's copy of it hold
 * the same files. Of two reports the smaller counts, so that data which moved between memory and
 * disk during the walk is not counted twice. */
static uint64_t add_reported(const struct monitor *monitor, uint64_t found)
{
    const struct disk_report *report = &monitor->disk_report;
    return MAX(found, report->own_disk_growth) +
           MIN(report->in_memory, monitor->watchdog->in_memory_before);
}

static void judge_disk_use(struct monitor *monitor)
{
    uint64_t limit = monitor->context.policy->limits.disk, found;
    int result = measurement_finish(&monitor->watchdog->disk, &found);
    uint64_t used = add_reported(monitor, found);
    if (result < 0)
        stop_at_limit(monitor, "disk", EXIT_CORDON_FAILED, "cannot measure the box's disk use: %s",
                      strerror(-result));
    else if (used > limit)
        stop_at_limit(monitor, "disk", EXIT_CORDON_FAILED,
                      "the box holds %s, past its disk limit of %s; --disk sets it",
                      format_size(used).text, format_size(limit).text);
}

static bool begin_disk_measurement(struct monitor *monitor)
{
    struct error why;
    if (monitor->context.policy->limits.disk == UNLIMITED)
        return false;
    monitor->watchdog->in_memory_before = monitor->disk_report.in_memory;
    if (measurement_begin_disk(monitor->context.box, &monitor->watchdog->disk, &why) == 0)
        return true;
    stop_at_limit(monitor, "disk", EXIT_CORDON_FAILED, "%s", why.text);
    return false;
}

static void check_disk_use(struct monitor *monitor)
{
    if (measurement_is_done(&monitor->watchdog->disk))
        judge_disk_use(monitor);
    else if (measurement_is_due(&monitor->watchdog->disk))
        begin_disk_measurement(monitor);
}

/* A failure is not reported, since the checkpoint at the end of the run reports the same one. */
static void check_checkpoint(struct monitor *monitor, uint64_t now)
{
    struct watchdog *watchdog = monitor->watchdog;
    const struct policy *policy = monitor->context.policy;
    AUTO_BUF struct buf unused = { 0 };
    if (watchdog->checkpoint.pid > 0 || !monitor->has_started) {
        watchdog->checkpoint_ended = now;
        if (watchdog->checkpoint.pid > 0)
            child_poll(&watchdog->checkpoint, &unused, 0);
    } else if (policy->checkpoint_ms && now - watchdog->checkpoint_ended >= policy->checkpoint_ms) {
        watchdog->checkpoint_ended = now;
        child_free(&watchdog->checkpoint);
        summary_start(monitor->run, "timed", policy->limits.disk, -1, &watchdog->checkpoint,
                      &(struct error){ 0 });
    }
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
    struct monitor *monitor = context;
    uint64_t now = monotonic_milliseconds();
    if (!monitor->is_ending)
        check_time(monitor, now);
    check_memory(monitor);
    if (monitor->phase == PHASE_RUNNING && !monitor->command_ended)
        check_host_memory(monitor);
    check_free_space(monitor);
    check_log(monitor);
    check_disk_use(monitor);
    check_checkpoint(monitor, now);
}

int watchdog_start(struct monitor *monitor, struct error *err)
{
    static const struct timeval interval = { .tv_usec = CHECK_INTERVAL_US };
    struct watchdog *watchdog = monitor->watchdog = calloc(1, sizeof *watchdog);
    if (!watchdog)
        return fail_memory(err);
    watchdog->checkpoint = (struct child)CHILD_INIT;
    watchdog->born = watchdog->checkpoint_ended = monotonic_milliseconds();
    watchdog->log_size = audit_own_size(monitor->context.audit);
    watchdog->most_memory = memory_of_host().available;
    check_free_space(monitor);
    watchdog->timer = event_new(monitor->context.loop, -1, EV_PERSIST, on_tick, monitor);
    return watchdog->timer && event_add(watchdog->timer, &interval) == 0 ? 0 : fail_memory(err);
}

void watchdog_stop(struct monitor *monitor)
{
    if (!monitor->watchdog)
        return;
    check_memory(monitor);
    child_free(&monitor->watchdog->checkpoint);
    measurement_cancel(&monitor->watchdog->memory);
    measurement_cancel(&monitor->watchdog->disk);
    if (monitor->has_started && !monitor->watchdog->has_hit_limit &&
        begin_disk_measurement(monitor))
        judge_disk_use(monitor);
    free_event(&monitor->watchdog->timer);
    free(take_ptr(&monitor->watchdog));
}
