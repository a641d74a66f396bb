/* The layer guard makes a layer's folder go away as a plain folder does: when it is empty, and only
 * then.
 *
 * That folder is a mount point. Linux refuses to remove it for a process in the same mount
 * namespace, as on the process tier. For one in another, such as gVisor, it removes it whatever the
 * layer holds. So a seccomp filter shows the guard each call that could remove a folder. If that is
 * a mount point, the guard looks into it, and makes the call from a namespace of its own. */
#include "box/verbs.h"
#include "lib/base/error.h"
#include "lib/base/fd.h"
#include "lib/base/folder.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#define CONTINUE_CALL 1

/* A path argument of the intercepted call, and the folder that the path is relative to. */
struct caller_path {
    int dir;
    const char *path;
    char text[PATH_MAX + 1];
};

static void caller_path_close(struct caller_path *named)
{
    close_fd(&named->dir);
}

static bool read_caller_path(pid_t caller, int dir, uint64_t address, struct caller_path *named)
{
    /* A read that runs into unmapped memory gives what came before it. */
    const struct iovec here = { named->text, PATH_MAX };
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const struct iovec there = { (void *)address, PATH_MAX };
    if (process_vm_readv(caller, &here, 1, &there, 1, 0) <= 0)
        return false;
    named->path = named->text + strspn(named->text, "/");
    char start[48];
    if (named->text[0] == '/' || dir == AT_FDCWD)
        snprintf(start, sizeof start, "/proc/%d/%s", caller,
                 named->text[0] == '/' ? "root" : "cwd");
    else
        snprintf(start, sizeof start, "/proc/%d/fd/%d", caller, dir);
    named->dir = open(start, O_PATH | O_CLOEXEC);
    return named->dir >= 0;
}

static bool is_mounted_folder(const struct caller_path *named)
{
    struct statx status;
    return statx(named->dir, named->path, AT_SYMLINK_NOFOLLOW, STATX_TYPE, &status) == 0 &&
           S_ISDIR(status.stx_mode) && status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

static int check_empty(const struct caller_path *named)
{
    AUTO_CLOSE int folder = openat(named->dir, named->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRLIST struct strlist names = { 0 };
    TRY(folder < 0 ? last_errno() : folder_list(folder, &names));
    return names.count == 0 ? 0 : -ENOTEMPTY;
}

static int remove_folder(pid_t caller, int dir, uint64_t path)
{
    AUTO(caller_path_close) struct caller_path folder = { .dir = -1 };
    if (!read_caller_path(caller, dir, path, &folder) || !is_mounted_folder(&folder))
        return CONTINUE_CALL;
    TRY(check_empty(&folder));
    return unlinkat(folder.dir, folder.path, AT_REMOVEDIR) < 0 ? last_errno() : 0;
}

/* Only gVisor's renames are intercepted, and gVisor can make them itself once they are checked. A
 * rename with flags replaces nothing. */
static int check_rename(pid_t caller, const __u64 *arguments, unsigned flags)
{
    AUTO(caller_path_close) struct caller_path replaced = { .dir = -1 };
    if (!flags && read_caller_path(caller, (int)arguments[2], arguments[3], &replaced) &&
        is_mounted_folder(&replaced))
        TRY(check_empty(&replaced));
    return CONTINUE_CALL;
}

static int handle_call(const struct seccomp_notif *call)
{
    const __u64 *arguments = call->data.args;
    pid_t caller = (pid_t)call->pid;
    if (call->data.nr == SYS_unlinkat)
        return remove_folder(caller, (int)arguments[0], arguments[1]);
#ifdef SYS_rmdir
    if (call->data.nr == SYS_rmdir)
        return remove_folder(caller, AT_FDCWD, arguments[0]);
#endif
    return check_rename(caller, arguments, call->data.nr == SYS_renameat2 ? arguments[4] : 0);
}

int layer_guard_main(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    int listener[FDS_PER_MESSAGE];
    size_t count = 0;
    if (fd_receive_with(STDIN_FILENO, &(char){ 0 }, 1, listener, &count) < 0 || count != 1)
        return EXIT_FAILURE;
    for (;;) {
        struct seccomp_notif call = { 0 };
        if (ioctl(listener[0], SECCOMP_IOCTL_NOTIF_RECV, &call) < 0) {
            if (errno == ENOENT || errno == EINTR) /* the caller has stopped waiting */
                continue;
            return EXIT_FAILURE;
        }
        int result = handle_call(&call);
        struct seccomp_notif_resp answer = { .id = call.id };
        if (result == CONTINUE_CALL)
            answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        else
            answer.error = result;
        ioctl(listener[0], SECCOMP_IOCTL_NOTIF_SEND, &answer);
    }
}
