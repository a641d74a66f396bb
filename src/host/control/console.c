#include "host/control/console.h"

#include "host/control/raw_terminal.h"
#include "lib/base/spawn.h"
#include "lib/link/control.h"

#include <poll.h>
#include <sys/mman.h>

#define CHUNK (64 * KIB)
#define CONTROL_KEY(letter) ((letter)&0x1f)
#define FILTERS_SIZE (3 * sizeof(struct terminal_filter))
#define BACKGROUND_RETRY_MS 200

const int forwarded_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, 0 };

bool ignores_hangups(void)
{
    struct sigaction inherited;
    return sigaction(SIGHUP, NULL, &inherited) == 0 && inherited.sa_handler == SIG_IGN;
}

struct winsize console_size(void)
{
    struct winsize size = { 0 };
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0)
        ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
    return size.ws_row > 0 ? size : (struct winsize){ .ws_row = 24, .ws_col = 80 };
}

bool console_owns_terminal(void)
{
    pid_t front = tcgetpgrp(STDIN_FILENO);
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && (front <= 0 || front == getpgrp());
}

void console_describe(struct job_request *request)
{
    request->size = console_size();
    if (console_owns_terminal())
        console_describe_terminal(request, isatty(STDERR_FILENO) ? TERMINAL_ERRORS : 0);
}

void console_describe_terminal(struct job_request *request, unsigned errors)
{
    request->terminal = TERMINAL_INPUT | TERMINAL_OUTPUT | errors;
    const char *type = getenv("TERM"), *colours = getenv("COLORTERM");
    strlist_addf(&request->env, "TERM=%s", type ? type : "xterm");
    if (colours)
        strlist_addf(&request->env, "COLORTERM=%s", colours);
}

/* Gives false once the console is closing. */
static bool await(const struct console *console, int fd, short events, int timeout)
{
    struct pollfd waited[] = { { console->closing[0], POLLIN }, { fd, events } };
    return poll(waited, COUNT(waited), timeout) < 0 || !waited[0].revents;
}

static bool send_input(const struct console_pump *pump, const char *bytes, size_t len)
{
    while (len > 0 && await(pump->console, pump->pipe, POLLOUT, -1)) {
        ssize_t sent = write(pump->pipe, bytes, len);
        if (sent < 0 && errno != EAGAIN)
            return false;
        bytes += sent > 0 ? sent : 0;
        len -= sent > 0 ? (size_t)sent : 0;
    }
    return len == 0;
}

/* Ctrl-P is held back until the next key shows what it meant. Gives false on a detach. */
static bool send_keys(const struct console_pump *pump, const char *keys, size_t len, bool *held)
{
    static const char first = CONTROL_KEY('P');
    for (size_t i = 0; i < len; i++) {
        if (*held && keys[i] == CONTROL_KEY('Q')) {
            fd_write_all(pump->console->detaching, "", 1);
            return false;
        }
        if (*held && !send_input(pump, &first, 1))
            return false;
        *held = keys[i] == first;
        if (!*held && !send_input(pump, &keys[i], 1))
            return false;
    }
    return true;
}

static void *pump_input(void *context)
{
    struct console_pump *pump = context;
    const struct console *console = pump->console;
    char chunk[CHUNK];
    bool held = false, going = true;
    while (going && await(console, STDIN_FILENO, POLLIN, -1)) {
        ssize_t got = read(STDIN_FILENO, chunk, sizeof chunk);
        /* With SIGTTIN blocked, a job in the background gets EIO. It may yet come to the front. */
        if (got < 0 && (errno == EAGAIN || (errno == EIO && isatty(STDIN_FILENO))))
            going = await(console, -1, 0, errno == EIO ? BACKGROUND_RETRY_MS : 0);
        else if (got > 0 && console->can_detach && console->guard > 0)
            going = send_keys(pump, chunk, (size_t)got, &held);
        else
            going = got > 0 && send_input(pump, chunk, (size_t)got);
    }
    close_fd(&pump->pipe);
    return NULL;
}

/* A write may be cut after an ESC. The other stream's text would then complete a sequence that
 * neither filter has seen. */
static int show(int terminal, const struct buf *shown)
{
    static pthread_mutex_t output_lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&output_lock);
    int result = fd_write_all(terminal, shown->data, shown->len);
    pthread_mutex_unlock(&output_lock);
    return result;
}

static void *pump_output(void *context)
{
    struct console_pump *pump = context;
    struct terminal_filter *filter = &pump->console->filters[pump->standard];
    bool to_terminal = isatty(pump->standard);
    AUTO_BUF struct buf shown = { 0 };
    char chunk[CHUNK];
    for (ssize_t got; (got = read(pump->pipe, chunk, sizeof chunk)) > 0; buf_reset(&shown)) {
        if (to_terminal && terminal_filter_feed(filter, chunk, (size_t)got, &shown) < 0)
            break;
        int result = to_terminal ? show(pump->standard, &shown)
                                 : fd_write_all(pump->standard, chunk, (size_t)got);
        if (result < 0 && result != -EPIPE && result != -ECONNRESET && !to_terminal)
            pump->failure = result;
        if (result < 0)
            break;
    }
    close_fd(&pump->pipe);
    return NULL;
}

int console_open(struct console *console, struct error *err)
{
    *console = (struct console){ .stdio = { -1, -1, -1 },
                                 .detached = -1,
                                 .closing = { -1, -1 },
                                 .detaching = -1,
                                 .guard_pipe = -1 };
    for (int fd = 0; fd < 3; fd++)
        console->pumps[fd] = (struct console_pump){ console, fd, -1 };
    void *shared =
        mmap(NULL, FILTERS_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    console->filters = shared == MAP_FAILED ? NULL : shared;
    if (!console->filters || fd_pipe(&console->stdio[0], &console->pumps[0].pipe) < 0 ||
        fd_set_nonblocking(console->pumps[0].pipe) < 0 ||
        fd_pipe(&console->pumps[1].pipe, &console->stdio[1]) < 0 ||
        fd_pipe(&console->pumps[2].pipe, &console->stdio[2]) < 0 ||
        fd_pipe(&console->closing[0], &console->closing[1]) < 0 ||
        fd_pipe(&console->detached, &console->detaching) < 0)
        return fail(err, -errno, "cannot make pipes for the standard streams: %m");
    return 0;
}

int console_start(struct console *console, unsigned terminal, struct error *err)
{
    if ((terminal & TERMINAL_OUTPUT) && console_owns_terminal()) {
        console->guard = raw_terminal_enter(&console->filters[STDOUT_FILENO], &console->guard_pipe);
        if (console->guard < 0)
            return fail(err, console->guard, "cannot take over the terminal: %m");
    }
    for (int fd = 0; fd < 3; fd++)
        close_fd(&console->stdio[fd]);
    sigset_t all, before;
    /* SIGTTOU too: under `stty tostop`, a box's output would stop its monitor and not the box. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int result = 0;
    for (struct console_pump *pump = console->pumps; pump < console->pumps + 3 && !result; pump++) {
        result =
            pthread_create(&pump->thread, NULL, pump->standard ? pump_output : pump_input, pump);
        pump->running = result == 0;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result ? fail(err, -result, "cannot start a thread: %m") : 0;
}

/* Gives true if the thread has ended. */
static bool join(struct console_pump *pump, bool is_patient)
{
    struct timespec soon;
    clock_gettime(CLOCK_REALTIME, &soon);
    soon.tv_sec++;
    if (pump->running && pthread_timedjoin_np(pump->thread, NULL, is_patient ? NULL : &soon) == 0)
        pump->running = false;
    return !pump->running;
}

bool console_drains_soon(struct console *console)
{
    return join(&console->pumps[STDOUT_FILENO], false) &&
           join(&console->pumps[STDERR_FILENO], false);
}

void console_close(struct console *console)
{
    close_fd(&console->closing[1]);
    for (int fd = 0; fd < 3; fd++) {
        struct console_pump *pump = &console->pumps[fd];
        close_fd(&console->stdio[fd]);
        /* The input thread is stuck if another reader, a pager say, took the bytes that woke it. */
        if (join(pump, fd != STDIN_FILENO))
            close_fd(&pump->pipe);
    }
    close_fd(&console->guard_pipe);
    if (console->guard > 0)
        spawn_wait(console->guard);
    close_fd(&console->closing[0]);
    close_fd(&console->detached);
    close_fd(&console->detaching);
    if (!console->filters)
        return;
    console->has_drawn = console->filters[STDOUT_FILENO].changed_modes ||
                         console->filters[STDERR_FILENO].changed_modes;
    munmap(take_ptr(&console->filters), FILTERS_SIZE);
}

int console_check_output(const struct console *console, struct error *err)
{
    int failure = console->pumps[STDOUT_FILENO].failure;
    return failure < 0 ? fail(err, failure, "cannot write the command's output: %m") : 0;
}
