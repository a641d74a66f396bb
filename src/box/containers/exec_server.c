/* A hook that leaves a process in each container, to make up for two faults of gVisor.
 *
 * When a container's first process ends, gVisor lets the others live on. This one kills them.
 *
 * An old gVisor cannot join a pid namespace, which `docker exec` and health checks need. This
 * process starts their commands, as the server of `sudo` does. A client is first sent the
 * container's root folder. */
#include "box/command.h"
#include "box/containers/containers.h"
#include "box/system/sudo.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/options.h"
#include "lib/base/say.h"
#include "lib/base/spawn.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#define BOUNDING_SET "\nCapBnd:"
/* More than one, for a process that was forking. */
#define KILL_ROUNDS 4

bool exec_needs_server(void)
{
    AUTO_CLOSE int own = open("/proc/self/ns/pid", O_RDONLY | O_CLOEXEC);
    return setns(own, CLONE_NEWPID) < 0;
}

/* A command gets the limits and capabilities of the container's first process. */
static int follow_first_process(void)
{
    AUTO_BUF struct buf status = { 0 };
    TRY(file_read(AT_FDCWD, "/proc/1/status", &status));
    const char *line = strstr(buf_text(&status), BOUNDING_SET);
    uint64_t kept = line ? strtoull(line + strlen(BOUNDING_SET), NULL, 16) : 0;
    for (int capability = 0; capability < 64; capability++)
        if (!(kept >> capability & 1))
            prctl(PR_CAPBSET_DROP, capability);
    struct rlimit limit;
    for (int resource = 0; resource < RLIM_NLIMITS; resource++)
        if (prlimit(1, resource, NULL, &limit) == 0)
            setrlimit(resource, &limit);
    return 0;
}

static void serve(int client)
{
    static const struct platform old_gvisor = { .repairs_terminals = true };
    signal(SIGCHLD, SIG_DFL);
    AUTO_CLOSE int root = open("/", O_RDONLY | O_CLOEXEC);
    if (follow_first_process() == 0 && fd_send_with(client, "/", 1, &root, 1) == 1)
        sudo_serve(&old_gvisor, client);
}

static void accept_client(int listening)
{
    AUTO_CLOSE int client = accept4(listening, NULL, NULL, SOCK_CLOEXEC);
    if (client >= 0 && fork() == 0) {
        serve(client);
        _exit(EXIT_SUCCESS);
    }
}

/* runc changes this process's root along with the container's. Once the first process has ended,
 * the parent is outside the container, and has no pid in it. */
static void await_end(int listening)
{
    command_prepare_inheritance();
    signal(SIGCHLD, SIG_IGN);
    sigset_t orphaned;
    sigemptyset(&orphaned);
    sigaddset(&orphaned, SIGHUP);
    AUTO_CLOSE int signals = signalfd(-1, &orphaned, SFD_CLOEXEC);
    prctl(PR_SET_PDEATHSIG, SIGHUP);
    struct pollfd events[] = { { listening, POLLIN }, { signals, POLLIN } };
    while (getppid() != 0) {
        struct signalfd_siginfo unused;
        if (poll(events, COUNT(events), -1) > 0 && events[1].revents)
            fd_read_exactly(signals, &unused, sizeof unused);
        else if (events[0].revents)
            accept_client(listening);
    }
    for (int round = 0; round < KILL_ROUNDS; round++)
        kill(-1, SIGKILL);
}

int exec_server_main(char **argv)
{
    if (!argv[1] || !argv[2])
        return EXIT_USAGE;
    unlink(argv[2]);
    if (strcmp(argv[1], "add") != 0)
        return EXIT_SUCCESS;
    struct error err;
    AUTO_CLOSE int listening = system_listen(argv[2], &err);
    if (listening < 0)
        return say_error(&err, EXIT_FAILURE);
    pid_t server = fork();
    if (server == 0 && setsid() >= 0 && fds_arrange(NULL, 0, &listening) == 0)
        await_end(listening);
    return server < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
