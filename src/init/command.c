#include "init/command.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "base/units.h"

#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <termios.h>

/* Some programs walk every possible descriptor when they start. */
#define OPEN_FILES_SOFT 65536

struct child {
    const struct platform *platform;
    const struct command *command;
    struct command_ends ends; /* the command's own side */
    char terminal_path[32];
};

void command_free(struct command *command)
{
    strlist_free(&command->argv);
    strlist_free(&command->envp);
}

void command_ends_close(struct command_ends *ends)
{
    for (size_t i = 0; i < COUNT(ends->pipes); i++)
        close_fd(&ends->pipes[i]);
    close_fd(&ends->terminal);
}

static void child_close(struct child *child)
{
    command_ends_close(&child->ends);
}

/* The command's side is opened here, because gVisor fails a read of the other until it is. */
static int open_terminal(struct child *child, int *master)
{
    *master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    unsigned number;
    if (*master < 0 || unlockpt(*master) < 0 || ioctl(*master, TIOCGPTN, &number) < 0)
        return last_errno();
    snprintf(child->terminal_path, sizeof child->terminal_path, "/dev/pts/%u", number);
    child->ends.terminal = open(child->terminal_path, O_RDWR | O_NOCTTY | O_CLOEXEC);
    struct termios modes;
    if (child->ends.terminal < 0 || tcgetattr(child->ends.terminal, &modes) < 0)
        return last_errno();
    modes.c_iflag |= IUTF8;
    tcsetattr(child->ends.terminal, TCSANOW, &modes);
    return ioctl(*master, TIOCSWINSZ, &child->command->size) < 0 ? last_errno() : 0;
}

static int open_streams(struct child *child, struct command_ends *ends)
{
    unsigned terminal = child->command->terminal;
    if (terminal)
        TRY(open_terminal(child, &ends->terminal));
    if (!(terminal & TERMINAL_INPUT))
        TRY(fd_pipe(&child->ends.pipes[0], &ends->pipes[0]));
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (!(terminal & 1U << fd))
            TRY(fd_pipe(&ends->pipes[fd], &child->ends.pipes[fd]));
    return 0;
}

static int take_terminal(const struct child *child, struct error *err)
{
    if (ioctl(child->ends.terminal, TIOCSCTTY, 0) < 0)
        return fail(err, -EIO, "cannot take the terminal");
    if (child->platform->mends_terminals &&
        (unshare(CLONE_NEWNS) < 0 ||
         mount(child->terminal_path, "/dev/tty", "", MS_BIND, NULL) < 0))
        return fail(err, -EIO, "cannot set up /dev/tty");
    return 0;
}

static int prepare(void *context, struct error *err)
{
    const struct child *child = context;
    if (child->ends.terminal >= 0)
        TRY(take_terminal(child, err));
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = MIN(files.rlim_max, OPEN_FILES_SOFT);
        setrlimit(RLIMIT_NOFILE, &files);
    }
    return init_confine_job(child->platform, err);
}

static const char *search_path_of(const struct strlist *envp)
{
    for (size_t i = 0; i < envp->count; i++)
        if (text_after(envp->items[i], "PATH="))
            return text_after(envp->items[i], "PATH=");
    return "";
}

/* As a shell does: the first file that can be run, else the first that cannot. */
static int find_program(const struct command *command, char found[PATH_MAX])
{
    const char *name = command->argv.items[0];
    if (strchr(name, '/'))
        return text_copy(found, PATH_MAX, name);
    found[0] = '\0';
    for (const char *at = search_path_of(&command->envp); *at && *name; at += *at == ':') {
        char path[PATH_MAX];
        int len = (int)strcspn(at, ":");
        snprintf(path, sizeof path, "%.*s/%s", len ? len : 1, len ? at : ".", name);
        at += len;
        struct stat status;
        if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
            continue;
        if (access(path, X_OK) == 0)
            return text_copy(found, PATH_MAX, path);
        if (!found[0])
            text_copy(found, PATH_MAX, path);
    }
    return found[0] ? 0 : -ENOENT;
}

static pid_t run_program(struct child *child, const char *program, struct error *err)
{
    int fds[3];
    for (size_t i = 0; i < COUNT(fds); i++)
        fds[i] = child->ends.pipes[i] >= 0 ? child->ends.pipes[i] : child->ends.terminal;
    const struct command *command = child->command;
    struct spawn how = { program,    command->argv.items, command->envp.items,     fds,
                         COUNT(fds), .own_session = true, .outlives_parent = true, prepare,
                         child };
    pid_t pid = spawn(&how, err);
    if (pid != -ENOEXEC)
        return pid;
    AUTO_STRLIST struct strlist script = { 0 };
    strlist_add(&script, "sh");
    strlist_add(&script, program);
    if (strlist_add_all(&script, command->argv.items + 1) < 0)
        return fail_memory(err);
    how.path = "/bin/sh";
    how.argv = script.items;
    return spawn(&how, err);
}

/* The folder may be gone from the box's copy, or never have been copied: take the nearest above it.
 */
static void enter_folder(const char *folder)
{
    char path[PATH_MAX];
    text_copy(path, sizeof path, folder);
    for (char *slash; chdir(path) < 0 && (slash = strrchr(path, '/'));)
        *slash = '\0';
}

pid_t command_start(const struct platform *platform, const struct command *command,
                    struct command_ends *ends, struct error *err)
{
    AUTO(child_close) struct child child = { platform, command, { { -1, -1, -1 }, -1 } };
    int result = open_streams(&child, ends);
    if (result < 0)
        return fail(err, -EIO, "cannot make the command's streams: %s", strerror(-result));
    enter_folder(command->folder);
    char program[PATH_MAX];
    if (find_program(command, program) < 0)
        return fail(err, -ENOENT, "%s: command not found in the box", command->argv.items[0]);
    return run_program(&child, program, err);
}

/* Only a member of the session may ask which group is in front, so all of them are told. */
static void signal_session(pid_t leader, int number)
{
    AUTO_CLOSE int proc = open("/proc", O_PATH | O_CLOEXEC);
    AUTO_STRLIST struct strlist names = { 0 };
    folder_list(proc, &names);
    for (size_t i = 0; i < names.count; i++) {
        uint64_t pid;
        if (parse_number(names.items[i], INT_MAX, &pid) == 0 && getsid((pid_t)pid) == leader)
            kill((pid_t)pid, number);
    }
}

void command_resize(const struct platform *platform, pid_t leader, int terminal,
                    const struct winsize *size)
{
    if (ioctl(terminal, TIOCSWINSZ, size) == 0 && platform->mends_terminals)
        signal_session(leader, SIGWINCH);
}
