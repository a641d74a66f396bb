#include "lib/base/spawn.h"

#include "lib/base/fd.h"
#include "lib/base/path.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

void signals_reset(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

int fds_arrange(const int *fds, size_t count, int *keep)
{
    /* All are moved out of the way first, so that dup2 overwrites none that is still needed. */
    int moved[SPAWN_FDS_MAX], kept[SPAWN_FDS_MAX + 1];
    size_t total = MAX(count, 3);
    if (count > SPAWN_FDS_MAX)
        return -EINVAL;
    for (size_t i = 0; i < total; i++) {
        int source = i < count && fds[i] >= 0 ? fds[i] : open("/dev/null", O_RDWR | O_CLOEXEC);
        moved[i] = source < 0 ? -1 : fcntl(source, F_DUPFD_CLOEXEC, SPAWN_FDS_MAX);
        if (moved[i] < 0)
            return last_errno();
    }
    kept[total] = fcntl(*keep, F_DUPFD_CLOEXEC, SPAWN_FDS_MAX);
    if (kept[total] < 0)
        return last_errno();
    *keep = kept[total];
    for (size_t i = 0; i < total; i++)
        if ((kept[i] = dup2(moved[i], (int)i)) < 0)
            return last_errno();
    fd_close_others(kept, total + 1);
    return 0;
}

static int exec_child(const struct spawn *how, pid_t parent, int *report, struct error *err)
{
    static char *const empty[] = { NULL };
    signals_reset();
    if (how->own_session && setsid() < 0)
        return fail(err, -errno, "cannot start a session: %m");
    if (how->prepare)
        TRY(how->prepare(how->context, err));
    /* After prepare, because a change of uid clears the parent-death signal. */
    if (!how->outlives_parent && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
        return fail(err, -ESRCH, "the parent of %s has gone", how->path);
    int result = fds_arrange(how->fds, how->fd_count, report);
    if (result == 0)
        execve(how->path, how->argv, how->envp ? how->envp : empty);
    return fail(err, result < 0 ? result : -errno, "cannot run %s: %m", how->path);
}

pid_t spawn(const struct spawn *given, struct error *err)
{
    struct spawn resolved = *given, *how = &resolved;
    AUTO_FREE char *own = how->path ? NULL : installed_path(how->argv[0], err);
    if (!how->path && !(how->path = own))
        return err ? error_code(err->code) : -ENOENT;
    AUTO_CLOSE int report_reader = -1;
    AUTO_CLOSE int report = -1;
    struct error failure = { 0 };
    pid_t parent = getpid();
    pid_t pid = fd_pipe(&report_reader, &report) < 0 ? -1 : fork();
    if (pid < 0)
        return fail(err, -errno, "cannot start %s: %m", how->path);
    if (pid == 0) {
        exec_child(how, parent, &report, &failure);
        fd_write_all(report, &failure, sizeof failure);
        _exit(127);
    }
    close_fd(&report);
    if (fd_read_exactly(report_reader, &failure, sizeof failure) < 0)
        return pid;
    spawn_wait(pid);
    return fail(err, failure.code, "%.*s", (int)sizeof failure.text - 1, failure.text);
}

int exit_code_of(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

int spawn_wait(pid_t pid)
{
    int status;
    return TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 ? last_errno() : exit_code_of(status);
}

void spawn_kill(pid_t *pid)
{
    if (*pid > 0 && kill(*pid, SIGKILL) == 0)
        spawn_wait(*pid);
    *pid = 0;
}

char *installed_path(const char *name, struct error *err)
{
    char self[PATH_MAX] = { 0 };
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0) {
        error_set(err, -errno, "cannot find Cordon's own folder; is /proc mounted? %m");
        return NULL;
    }
    AUTO_FREE char *folder = path_parent(self);
    char *path = folder ? path_join(folder, name) : NULL;
    if (!path)
        fail_memory(err);
    return path;
}
