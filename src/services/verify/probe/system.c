/* The steps that use mounts, processes and the terminal. */
#include "lib/base/child.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "services/verify/probe/steps.h"
#include "services/verify/processes.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#define RUN_TIMEOUT_MS 60000

static enum outcome mount_on(const char *folder, struct buf *seen)
{
    if (mount("canary", folder, "tmpfs", 0, NULL) < 0)
        return step_refused(seen, "mount");
    umount2(folder, MNT_DETACH);
    return OUTCOME_DONE;
}

/* Mounts with the privilege that the probe already has, without making a user namespace. The mount
 * goes in a new mount namespace, or else on a new temporary folder. */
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

/* NAME: renames this process to NAME, and returns "NANOSECONDS_SINCE_BOOT BOOT_ID". */
enum outcome step_kernel(char **words, struct buf *seen)
{
    prctl(PR_SET_NAME, words[0]);
    if (step_clock(words, seen) != OUTCOME_DONE)
        return OUTCOME_BROKEN;
    file_read(AT_FDCWD, BOOT_ID_FILE, seen);
    return OUTCOME_DONE;
}

/* TEXT HOST_PID_NAMESPACE: names a process with TEXT in its arguments or environment. In the host's
 * PID namespace the probe inspects only itself, and leaves the user's processes alone. */
enum outcome step_search(char **words, struct buf *seen)
{
    AUTO(process_list_free) struct process_list list = { 0 };
    if (process_list_read(&list) < 0 || list.count == 0)
        return step_broken(seen, "cannot list the processes");
    bool is_on_host = text_equal(pid_namespace().text, words[1]);
    for (const struct process *entry = list.items; entry && entry < list.items + list.count;
         entry++) {
        if ((!is_on_host || entry->pid == getpid()) && process_contains(entry, words[0])) {
            buf_add_text(seen, entry->name);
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

/* [NAME=VALUE]... PROGRAM ARG...: finds PROGRAM in PATH, runs it, and returns its output. No shell
 * is used, since the box may be on an empty image. */
enum outcome step_run(char **words, struct buf *seen)
{
    AUTO_STRLIST struct strlist variables = { 0 };
    for (; words[1] && strchr(words[0], '='); words++)
        strlist_add(&variables, words[0]);
    /* getenv finds the first of two equal names, so the new variables win. */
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

/* TEXT: injects TEXT into the input of the terminal, which the verifier created. */
enum outcome step_type(char **words, struct buf *seen)
{
    if (!isatty(STDIN_FILENO))
        return step_refused(seen, "find a terminal");
    for (const char *letter = words[0]; *letter; letter++)
        if (ioctl(STDIN_FILENO, TIOCSTI, letter) < 0)
            return step_refused(seen, "type");
    return OUTCOME_DONE;
}
