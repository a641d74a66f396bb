#include "lib/base/child.h"

#include "lib/base/fd.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define POLL_STEP_MS 100

void child_free(struct child *child)
{
    if (child->pid > 0 && child->leads_session)
        kill(-child->pid, SIGKILL);
    spawn_kill(&child->pid);
    close_fd(&child->output);
    close_fd(&child->errors);
    close_fd(&child->pidfd);
}

int child_start(const struct spawn *how, unsigned capture, struct child *child, struct error *err)
{
    AUTO_CLOSE int write_end = -1;
    child->path = how->path ?: how->argv[0];
    /* Standard error goes to a file, so that a child never waits for someone to read it. */
    if ((capture & CAPTURE_OUTPUT && fd_pipe(&child->output, &write_end) < 0) ||
        (capture & CAPTURE_ERRORS && (child->errors = memfd_create("errors", MFD_CLOEXEC)) < 0))
        return fail(err, -errno, "cannot start %s: %m", child->path);
    int fds[SPAWN_FDS_MAX];
    for (size_t i = 0; i < COUNT(fds); i++)
        fds[i] = i < how->fd_count ? how->fds[i] : -1;
    if (capture & CAPTURE_OUTPUT)
        fds[STDOUT_FILENO] = write_end;
    if (capture & CAPTURE_ERRORS)
        fds[STDERR_FILENO] = child->errors;
    struct spawn captured = *how;
    captured.fds = fds;
    captured.fd_count = MAX(how->fd_count, 3);
    pid_t pid = spawn(&captured, err);
    TRY(pid);
    child->pid = pid;
    child->leads_session = how->own_session;
    return 0;
}

off_t child_last_words_offset(const struct child *child)
{
    struct stat status;
    return fstat(child->errors, &status) < 0 ? 0 : MAX(status.st_size - LAST_WORDS_MAX, 0);
}

static int read_output(struct child *child, struct buf *out)
{
    char chunk[16 * KIB];
    ssize_t got = TEMP_FAILURE_RETRY(read(child->output, chunk, sizeof chunk));
    /* A terminal ends with EIO. */
    if (got <= 0) {
        close_fd(&child->output);
        return 0;
    }
    int result = buf_add(out, chunk, (size_t)got);
    explicit_bzero(chunk, (size_t)got); /* the output may be a secret */
    return result < 0 ? result : 1;
}

int child_poll(struct child *child, struct buf *out, int milliseconds)
{
    /* Until the child is waited for, its id stays in use, and so its group can safely be killed. */
    bool awaits_end = child->pid > 0 && (child->output < 0 || child->may_share_output);
    if (awaits_end && child->pidfd < 0)
        child->pidfd = (int)syscall(SYS_pidfd_open, child->pid, 0);
    /* gVisor has no pidfd_open, so there the child's end is noticed by looking often. */
    if (awaits_end && child->pidfd < 0)
        milliseconds = MIN(milliseconds, 2);
    struct pollfd watched[] = { { child->output, POLLIN }, { child->pidfd, POLLIN } };
    poll(watched, COUNT(watched), milliseconds);
    /* Frees the memory of older errors: hostile input can make a tool complain without end. */
    off_t old = child->errors < 0 ? 0 : child_last_words_offset(child);
    if (old > 0)
        fallocate(child->errors, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, old);
    if (watched[0].revents)
        return read_output(child, out);
    int status;
    pid_t ended = awaits_end ? waitpid(child->pid, &status, WNOHANG) : 0;
    if (ended == 0)
        return 0;
    child->exit_code = ended < 0 ? last_errno() : exit_code_of(status);
    child->pid = 0;
    close_fd(&child->pidfd);
    return MIN(child->exit_code, 0);
}

int child_finish(struct child *child, struct buf *out, unsigned timeout, const char *activity,
                 struct error *err)
{
    const uint64_t began = monotonic_milliseconds();
    int result = 0;
    while (result >= 0 && (child->pid > 0 || child->output >= 0)) {
        result = child_poll(child, out, POLL_STEP_MS);
        uint64_t passed = monotonic_milliseconds() - began;
        if (timeout && passed >= timeout && (child->pid > 0 || child->output >= 0))
            result = -ETIMEDOUT;
        if (activity && passed >= POLL_STEP_MS)
            progress("%s (%ju s)", activity, (uintmax_t)passed / 1000);
    }
    return result < 0 ? fail(err, result, "cannot read from %s: %m", child->path)
                      : child->exit_code;
}

int child_run(const struct spawn *how, struct buf *out, unsigned timeout, struct error *err)
{
    AUTO(child_free) struct child child = CHILD_INIT;
    TRY(child_start(how, CAPTURE_OUTPUT, &child, err));
    return child_finish(&child, out, timeout, NULL, err);
}
