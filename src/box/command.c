#include "box/command.h"

#include "lib/base/fd.h"
#include "lib/base/folder.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/confine/identity.h"

#include <elf.h>
#include <fcntl.h>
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
    struct command_ends *ends; /* the command's own side */
    char terminal_path[32];
    const char *program;
    char *const *argv;
    int failure;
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
    close_fd(&ends->held_open);
}

/* Opens both sides now: gVisor fails a read of the master until the command's side is open. */
static int open_terminal(struct child *child, int *master)
{
    *master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    unsigned number;
    if (*master < 0 || unlockpt(*master) < 0 || ioctl(*master, TIOCGPTN, &number) < 0)
        return last_errno();
    snprintf(child->terminal_path, sizeof child->terminal_path, "/dev/pts/%u", number);
    child->ends->terminal = open(child->terminal_path, O_RDWR | O_NOCTTY | O_CLOEXEC);
    struct termios modes;
    if (child->ends->terminal < 0 || tcgetattr(child->ends->terminal, &modes) < 0)
        return last_errno();
    modes.c_iflag |= IUTF8;
    tcsetattr(child->ends->terminal, TCSANOW, &modes);
    return ioctl(*master, TIOCSWINSZ, &child->command->size) < 0 ? last_errno() : 0;
}

static int open_streams(struct child *child, struct command_ends *ends)
{
    unsigned terminal = child->command->terminal;
    if (terminal)
        TRY(open_terminal(child, &ends->terminal));
    const int *given = child->command->streams;
    for (int fd = 0; given && fd < 3; fd++)
        if (!(terminal & 1U << fd) &&
            (child->ends->pipes[fd] = fcntl(given[fd], F_DUPFD_CLOEXEC, 3)) < 0)
            return last_errno();
    if (given)
        return 0;
    if (!(terminal & TERMINAL_INPUT))
        TRY(fd_pipe(&child->ends->pipes[0], &ends->pipes[0]));
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (!(terminal & 1U << fd))
            TRY(fd_pipe(&ends->pipes[fd], &child->ends->pipes[fd]));
    return 0;
}

void command_prepare_inheritance(void)
{
    /* Linux shields pid 1 from stray signals, but gVisor does not. They are blocked rather than
     * ignored, because a child can then restore them all with one call. */
    sigset_t stray;
    sigfillset(&stray);
    sigdelset(&stray, SIGCHLD);
    sigprocmask(SIG_SETMASK, &stray, NULL);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = MIN(files.rlim_max, OPEN_FILES_SOFT);
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static bool take_terminal(const struct child *child)
{
    return ioctl(child->ends->terminal, TIOCSCTTY, 0) == 0 &&
           (!child->platform->repairs_terminals ||
            ((geteuid() == 0 || capabilities_set(TERMINAL_CAPABILITY, TERMINAL_CAPABILITY) == 0) &&
             unshare(CLONE_NEWNS) == 0 &&
             mount(child->terminal_path, "/dev/tty", "", MS_BIND, NULL) == 0));
}

/* Every other descriptor of init's is close-on-exec. */
static int become_command(void *context)
{
    struct child *child = context;
    sigset_t none;
    sigemptyset(&none);
    bool ready = setsid() >= 0 && (child->ends->terminal < 0 || take_terminal(child));
    for (int fd = 0; fd < 3 && ready; fd++)
        ready = dup2(child->ends->pipes[fd] >= 0 ? child->ends->pipes[fd] : child->ends->terminal,
                     fd) == fd;
    if (ready && child->command->prepare)
        ready = child->command->prepare(child->command->context) == 0;
    if (ready && sigprocmask(SIG_SETMASK, &none, NULL) == 0)
        execve(child->program, child->argv, child->command->envp.items);
    child->failure = ready ? -errno : -EIO;
    return EXIT_FAILURE;
}

/* This avoids lib/base/spawn.h for speed: under gVisor, a fork and its many calls take longer than
 * the rest of `cordon exec`. The child shares init's memory, and init waits until its execve. */
static pid_t launch(struct child *child, const char *program, char *const *argv)
{
    static _Alignas(16) char stack[64 * KIB];
    child->program = program;
    child->argv = argv;
    child->failure = 0;
    /* If a SIGCHLD arrives during the wait, gVisor never delivers it or any later SIGCHLD. Blocking
     * and unblocking the signal makes gVisor check again. */
    sigset_t all, usual;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &usual);
    pid_t pid =
        clone(become_command, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, child);
    int result = pid < 0 ? last_errno() : child->failure < 0 ? child->failure : pid;
    sigprocmask(SIG_SETMASK, &usual, NULL);
    return result;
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

bool is_elf(const char *path)
{
    char magic[SELFMAG];
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd_read_exactly(fd, magic, SELFMAG) == 0 && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static pid_t run_program(struct child *child, const char *program, struct error *err)
{
    char *const *argv = child->command->argv.items;
    pid_t pid = launch(child, program, argv);
    if (pid == -ENOEXEC && is_elf(program))
        return fail(err, pid,
                    "cannot run %s: it is a 32-bit program, or for another processor, or damaged; "
                    "a box runs only this machine's 64-bit programs",
                    program);
    if (pid == -ENOEXEC) {
        AUTO_STRLIST struct strlist script = { 0 };
        strlist_add(&script, "sh");
        strlist_add(&script, program);
        pid = strlist_add_all(&script, argv + 1) < 0 ? -ENOMEM
                                                     : launch(child, "/bin/sh", script.items);
    }
    return pid < 0 ? fail(err, pid, "cannot run %s: %m", program) : pid;
}

/* FOLDER may be missing from the box's copy. In that case, enters its nearest parent. */
static void enter_folder(const char *folder)
{
    char path[PATH_MAX];
    text_copy(path, sizeof path, folder);
    for (char *slash; chdir(path) < 0 && (slash = strrchr(path, '/'));)
        *slash = '\0';
}

pid_t command_start(const struct platform *platform, struct command *command,
                    struct command_ends *ends, struct error *err)
{
    AUTO(command_ends_close) struct command_ends own_ends = COMMAND_ENDS_INIT;
    struct child child = { platform, command, &own_ends };
    int result = open_streams(&child, ends);
    if (result < 0)
        return fail(err, -EIO, "cannot make the command's streams: %s", strerror(-result));
    enter_folder(command->folder);
    if (platform->translate)
        TRY(platform->translate(&command->argv, err));
    char program[PATH_MAX];
    if (find_program(command, program) < 0)
        return fail(err, -ENOENT, "%s: command not found in the box", command->argv.items[0]);
    pid_t pid = run_program(&child, program, err);
    ends->held_open = take_fd(&own_ends.terminal);
    return pid;
}

/* Signals the whole session, because only its members may ask for the foreground group. */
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
    if (ioctl(terminal, TIOCSWINSZ, size) == 0 && platform->repairs_terminals)
        signal_session(leader, SIGWINCH);
}
