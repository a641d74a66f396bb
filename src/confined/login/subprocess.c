#include "confined/login/subprocess.h"

#include "lib/base/fd.h"
#include "lib/base/spawn.h"

#include <signal.h>
#include <sys/prctl.h>

int subprocess_fork(struct subprocess *child, struct error *err)
{
    int childs_end = -1;
    child->pid = fd_pair(&child->channel, &childs_end) < 0 ? -1 : fork();
    if (child->pid != 0) {
        int result = child->pid < 0 ? fail(err, -errno, "cannot start a process: %m") : 0;
        close_fd(&childs_end);
        return result;
    }
    child->channel = childs_end;
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    fd_close_others(&child->channel, 1);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        _exit(EXIT_FAILURE);
    return 0;
}

void subprocess_end(struct subprocess *child)
{
    spawn_kill(&child->pid);
    close_fd(&child->channel);
}
