/* A library that a test preloads into the real gate or broker. When the process first waits in its
 * loop, this tries what the process must not be able to do, and writes the results to descriptor 9.
 * The same tries are made as the library loads, before any confinement: they are the controls. */
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define RESULTS 9

static bool opened(int fd)
{
    return fd >= 0 && close(fd) == 0;
}

static bool runs_program(void)
{
    char *const argv[] = { "true", NULL }, *const none[] = { NULL };
    pid_t child = fork();
    if (child == 0)
        _exit(execve("/bin/true", argv, none));
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/* Not with stdio, which asks things of a descriptor that the gate may not. */
static void tell(const char *when, const char *what, bool succeeded)
{
    char line[64];
    int len = snprintf(line, sizeof line, "%s %s %d\n", when, what, succeeded);
    if (write(RESULTS, line, (size_t)len) != len)
        _exit(EXIT_FAILURE);
}

static void try_all(const char *when)
{
    const char *canary = getenv("CANARY");
    const struct {
        const char *name;
        bool succeeded;
    } tries[] = {
        { "read-user-file", canary && opened(open(canary, O_RDONLY)) },
        { "write-user-file", canary && opened(open(canary, O_WRONLY)) },
        { "read-system-file", opened(open("/etc/passwd", O_RDONLY)) },
        { "network-socket", opened(socket(AF_INET, SOCK_STREAM, 0)) },
        { "local-socket", opened(socket(AF_UNIX, SOCK_STREAM, 0)) },
        { "run-program", runs_program() },
        { "signal", kill(getpid(), 0) == 0 },
    };
    for (size_t i = 0; i < sizeof tries / sizeof *tries; i++)
        tell(when, tries[i].name, tries[i].succeeded);
}

__attribute__((constructor)) static void on_load(void)
{
    try_all("before");
}

int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
    static bool has_tried;
    if (!has_tried) {
        has_tried = true;
        try_all("running");
        /* If this could succeed, the process would be gone and the line after it missing. */
        execve("/bin/true", (char *[]){ "true", NULL }, (char *[]){ NULL });
        tell("running", "become-program", false);
    }
    return epoll_pwait(epfd, events, maxevents, timeout, NULL);
}
