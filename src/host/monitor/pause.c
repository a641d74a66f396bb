/* Pauses a box from the host, with SIGSTOP. Parents stop first and continue last, so that a shell
 * does not see its job stop. A box can defeat this with a timer, but then only its own diff
 * suffers. */
#include "host/monitor/internal.h"
#include "lib/base/folder.h"
#include "lib/base/units.h"

#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#define ROUNDS_MAX 200
#define ROUND_US 1000

struct paused_process {
    pid_t pid;
    int process; /* its folder in /proc, which no later process with the same pid can take over */
    bool was_stopped;
};

static int read_status(int process, char *state, pid_t *parent)
{
    AUTO_BUF struct buf status = { 0 };
    TRY(file_read(process, "stat", &status));
    /* The name comes before these, and may hold anything. */
    const char *rest = strrchr(buf_text(&status), ')');
    if (!rest || strlen(rest) < 5)
        return -EBADMSG;
    *state = rest[2];
    *parent = (pid_t)strtol(rest + 4, NULL, 10);
    return 0;
}

static bool is_paused(const struct pause *pause, pid_t pid)
{
    for (size_t i = 0; i < pause->count; i++)
        if (pause->paused[i].pid == pid)
            return true;
    return false;
}

/* Under an engine, stopping the engine's own processes is enough. Stopping the processes that it
 * traces would confuse it. */
static bool belongs(const struct monitor *monitor, pid_t pid, pid_t parent)
{
    if (pid == monitor->run->init.pid)
        return true;
    return is_paused(&monitor->pause, parent) &&
           (monitor->run->shares_kernel || parent == monitor->run->init.pid);
}

/* Gives 1 if the process is the box's and may still be running. */
static int pause_process(struct monitor *monitor, int proc, const char *name)
{
    uint64_t pid;
    char state;
    pid_t parent;
    AUTO_CLOSE int process = parse_number(name, INT_MAX, &pid) < 0
                                 ? -1
                                 : openat(proc, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (process < 0 || read_status(process, &state, &parent) < 0 ||
        !belongs(monitor, (pid_t)pid, parent))
        return 0;
    bool is_still = strchr("TtZX", state) != NULL;
    if (is_paused(&monitor->pause, (pid_t)pid))
        return !is_still;
    struct paused_process *paused = ARRAY_APPEND(monitor->pause.paused, monitor->pause.count);
    if (!paused)
        return -ENOMEM;
    *paused = (struct paused_process){ (pid_t)pid, take_fd(&process), is_still };
    syscall(SYS_pidfd_send_signal, paused->process, SIGSTOP, NULL, 0);
    return 1;
}

static int pause_all(struct monitor *monitor)
{
    AUTO_CLOSE int proc = open("/proc", O_PATH | O_CLOEXEC);
    int moving = 1;
    for (int round = 0; moving > 0 && round < ROUNDS_MAX; round++) {
        AUTO_STRLIST struct strlist names = { 0 };
        TRY(folder_list(proc, &names));
        moving = 0;
        for (size_t i = 0; i < names.count; i++) {
            int result = pause_process(monitor, proc, names.items[i]);
            TRY(result);
            moving += result;
        }
        if (moving > 0)
            usleep(ROUND_US);
    }
    return 0;
}

int pause_begin(struct monitor *monitor, struct error *err)
{
    int result = monitor->pause.holders++ > 0 ? 0 : pause_all(monitor);
    if (result < 0)
        pause_end(monitor);
    return result < 0 ? fail(err, result, "cannot pause the box: %m") : 0;
}

void pause_end(struct monitor *monitor)
{
    struct pause *pause = &monitor->pause;
    if (--pause->holders > 0)
        return;
    while (pause->count > 0) {
        struct paused_process *paused = &pause->paused[--pause->count];
        if (!paused->was_stopped)
            syscall(SYS_pidfd_send_signal, paused->process, SIGCONT, NULL, 0);
        close_fd(&paused->process);
    }
    free(take_ptr(&pause->paused));
}
