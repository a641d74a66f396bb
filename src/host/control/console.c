#include "host/control/console.h"

#include "host/control/raw_terminal.h"
#include "lib/base/spawn.h"
#include "lib/link/control.h"

#include <poll.h>
#include <string.h>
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

/* Gives the length of the key at KEYS, and sets *KEY to the byte that a plain terminal would send,
 * or to -1. Agents turn on kitty's or xterm's reports, where Ctrl-P is "ESC [ 112;5 u" or
 * "ESC [ 27;5;112 ~". Kitty's may add Caps Lock and Num Lock, and ":3" for a release. */
static size_t read_key(const char *keys, int *key)
{
    *key = (unsigned char)keys[0];
    if (keys[0] != '\033' || keys[1] != '[')
        return 1;
    size_t len = 2 + strspn(keys + 2, "0123456789:;<?");
    char *rest;
    unsigned long letter = strtoul(keys + 2, &rest, 10);
    rest += strspn(rest, "0123456789:");
    unsigned long modifiers = *rest == ';' ? strtoul(rest + 1, &rest, 10) : 1;
    if (letter == 27 && *rest == ';')
        letter = strtoul(rest + 1, &rest, 10);
    bool is_press = keys[len] && strchr("u~", keys[len]) && !(rest[0] == ':' && rest[1] == '3');
    bool is_control = (modifiers - 1) % 64 == 4 && letter >= 'a' && letter <= 'z';
    *key = is_press && is_control ? (int)CONTROL_KEY(letter) : -1;
    return len + (keys[len] != '\0');
}

/* Gives how many of the KEYS, which end with a NUL, come before a Ctrl-Q that follows a Ctrl-P.
 * That Ctrl-P has gone to the command already, so that it never has to wait. */
static size_t find_detach(const char *keys, size_t len, int *last_key)
{
    size_t at = 0;
    for (size_t width; at < len; at += width) {
        int key;
        width = read_key(keys + at, &key);
        if (key == CONTROL_KEY('Q') && *last_key == CONTROL_KEY('P'))
            break;
        *last_key = key < 0 ? *last_key : key;
    }
    return at;
}

static void *pump_input(void *context)
{
    struct console_pump *pump = context;
    const struct console *console = pump->console;
    char chunk[CHUNK + 1];
    int last_key = -1;
    bool going = true;
    while (going && await(console, STDIN_FILENO, POLLIN, -1)) {
        ssize_t got = read(STDIN_FILENO, chunk, CHUNK);
        /* With SIGTTIN blocked, a job in the background gets EIO. It may yet come to the front. */
        if (got < 0 && (errno == EAGAIN || (errno == EIO && isatty(STDIN_FILENO)))) {
            going = await(console, -1, 0, errno == EIO ? BACKGROUND_RETRY_MS : 0);
            continue;
        }
        size_t len = got > 0 ? (size_t)got : 0;
        chunk[len] = '\0';
        size_t kept =
            console->can_detach && console->guard > 0 ? find_detach(chunk, len, &last_key) : len;
        going = len > 0 && send_input(pump, chunk, kept);
        /* The pipe stays open, or the command would see the end of its input. */
        if (kept < len && fd_write_all(console->detaching, "", 1) == 0)
            return NULL;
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

static ssize_t read_output(const struct console_pump *pump, char chunk[CHUNK])
{
    if (pump->console->can_detach)
        await(pump->console, pump->pipe, POLLIN, -1);
    return pump->console->is_abandoned ? 0 : read(pump->pipe, chunk, CHUNK);
}

static void *pump_output(void *context)
{
    struct console_pump *pump = context;
    struct terminal_filter *filter = &pump->console->filters[pump->standard];
    bool to_terminal = isatty(pump->standard);
    AUTO_BUF struct buf shown = { 0 };
    char chunk[CHUNK];
    for (ssize_t got; (got = read_output(pump, chunk)) > 0; buf_reset(&shown)) {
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

void console_abandon(struct console *console)
{
    console->is_abandoned = true;
    console_close(console);
}

int console_check_output(const struct console *console, struct error *err)
{
    int failure = console->pumps[STDOUT_FILENO].failure;
    return failure < 0 ? fail(err, failure, "cannot write the command's output: %m") : 0;
}
