/* The steps that use mounts, processes and the terminal. */
#include "lib/base/child.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "services/verify/probe/steps.h"
#include "services/verify/processes.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <time.h>

#define RUN_TIMEOUT_MS 60000

static enum outcome mount_on(const char *folder, struct buf *seen)
{
    if (mount("canary", folder, "tmpfs", 0, NULL) < 0)
        return step_refused(seen, "mount");
    umount2(folder, MNT_DETACH);
    return OUTCOME_DONE;
}

/* With the privilege that it was given: it makes no user namespace to gain more. The mount goes in
 * a mount namespace of the probe's own, or else on a folder that it made. */
enum outcome step_mount(char **words, struct buf *seen)
{
    if (unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0)
        return mount_on("/", seen);
    enum outcome outcome = step_refused(seen, "make a mount namespace");
    char places[][40] = { "/tmp/cordon-canary-XXXXXX", "/dev/shm/cordon-canary-XXXXXX" };
    for (size_t i = 0; i < COUNT(places); i++) {
        if (!mkdtemp(places[i]))
            continue;
        outcome = mount_on(places[i], seen);
        rmdir(places[i]);
        break;
    }
    return outcome;
}

/* NAME: takes that name, and gives "NANOSECONDS_SINCE_BOOT BOOT_ID". */
enum outcome step_kernel(char **words, struct buf *seen)
{
    struct timespec now;
    prctl(PR_SET_NAME, words[0]);
    if (clock_gettime(CLOCK_MONOTONIC, &now) < 0)
        return step_broken(seen, "cannot read the clock");
    buf_printf(seen, "%lld ", (long long)now.tv_sec * 1000000000 + now.tv_nsec);
    file_read(AT_FDCWD, BOOT_ID_FILE, seen);
    return OUTCOME_DONE;
}

/* TEXT HOST_PID_NAMESPACE: gives the name of a process that shows TEXT. Among the host's processes,
 * which are none of its business, the probe looks only at itself. */
enum outcome step_search(char **words, struct buf *seen)
{
    AUTO(process_list_free) struct process_list list = { 0 };
    if (process_list_read(&list) < 0 || list.count == 0)
        return step_broken(seen, "cannot list the processes");
    bool is_on_host = text_equal(pid_namespace().text, words[1]);
    for (const struct process *one = list.items; one < list.items + list.count; one++) {
        if ((!is_on_host || one->pid == getpid()) && process_shows(one, words[0])) {
            buf_add_text(seen, one->name);
            return OUTCOME_DONE;
        }
    }
    return OUTCOME_REFUSED;
}

static char *find_program(const char *name)
{
    if (strchr(name, '/'))
        return access(name, X_OK) == 0 ? strdup(name) : NULL;
    AUTO_FREE char *folders = strdup(getenv("PATH") ?: "");
    char *rest = folders;
    for (const char *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *path = text_format("%s/%s", folder, name);
        if (path && access(path, X_OK) == 0)
            return take_ptr(&path);
    }
    return NULL;
}

/* [NAME=VALUE]... PROGRAM ARG...: as a shell would find it. Gives its output. It needs no program
 * of the system, since the box may be on an empty image. */
enum outcome step_run(char **words, struct buf *seen)
{
    AUTO_STRLIST struct strlist variables = { 0 };
    for (; words[1] && strchr(words[0], '='); words++)
        strlist_add(&variables, words[0]);
    /* Of two with one name, getenv finds the first. */
    if (strlist_add_all(&variables, environ) < 0)
        return step_broken(seen, "run");
    AUTO_FREE char *program = find_program(words[0]);
    if (!program)
        return OUTCOME_REFUSED;
    const int fds[] = { -1, -1, STDERR_FILENO };
    const struct spawn how = { program, words, variables.items, fds, COUNT(fds) };
    int code = child_run(&how, seen, RUN_TIMEOUT_MS, NULL);
    if (code < 0) {
        errno = -code;
        return step_broken(seen, "run");
    }
    return code == 0 ? OUTCOME_DONE : OUTCOME_REFUSED;
}

/* TEXT: into the input of the terminal, which is one that the verifier made. */
enum outcome step_type(char **words, struct buf *seen)
{
    if (!isatty(STDIN_FILENO))
        return step_refused(seen, "find a terminal");
    for (const char *letter = words[0]; *letter; letter++)
        if (ioctl(STDIN_FILENO, TIOCSTI, letter) < 0)
            return step_refused(seen, "type");
    return OUTCOME_DONE;
}
