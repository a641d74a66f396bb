/* The command is no child of `sudo`, and cannot join its session. So `sudo` passes on the signals
 * that it gets, and in the foreground of a terminal gives the command a terminal of its own. */
#include "box/system/sudo.h"
#include "lib/base/fd.h"

#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>

static const int passed_signals[] = {
    SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGTSTP, SIGCONT,
};

static sigset_t held;

unsigned sudo_terminal_streams(void)
{
    if (!isatty(STDOUT_FILENO) || tcgetpgrp(STDIN_FILENO) != getpgrp())
        return 0;
    return TERMINAL_INPUT | TERMINAL_OUTPUT | (isatty(STDERR_FILENO) ? TERMINAL_ERRORS : 0);
}

/* A signal that the caller ignores, as under nohup, is not passed on. */
void sudo_hold_signals(void)
{
    sigemptyset(&held);
    for (size_t i = 0; i < COUNT(passed_signals); i++) {
        struct sigaction action;
        if (sigaction(passed_signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&held, passed_signals[i]);
    }
    sigprocmask(SIG_BLOCK, &held, NULL);
}

/* Only SIGSTOP stops the command, whose process group is an orphan. */
static void pass_signal(int signals, int server, int terminal)
{
    struct signalfd_siginfo info;
    struct winsize size;
    if (fd_read_exactly(signals, &info, sizeof info) < 0)
        return;
    if (info.ssi_signo == SIGWINCH && ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0)
        ioctl(terminal, TIOCSWINSZ, &size);
    bool stops = info.ssi_signo == SIGTSTP;
    unsigned char number = stops ? SIGSTOP : (unsigned char)info.ssi_signo;
    fd_send_with(server, &number, 1, NULL, 0);
    if (stops)
        raise(SIGSTOP);
}

static bool show_output(int terminal)
{
    char bytes[16 * KIB];
    ssize_t len = read(terminal, bytes, sizeof bytes);
    return len > 0 && fd_write_all(STDOUT_FILENO, bytes, (size_t)len) == 0;
}

/* Keys wait in KEYS while the command reads none, so that its output keeps flowing. */
static void pass_keys(struct pollfd *input, int terminal, struct buf *keys)
{
    char *room = input->revents ? buf_reserve(keys, KIB) : NULL;
    ssize_t len = room ? read(STDIN_FILENO, room, KIB) : 0;
    if (len > 0)
        buf_commit(keys, (size_t)len);
    else if (input->revents)
        input->fd = -1;
    len = keys->len > 0 ? write(terminal, keys->data, keys->len) : 0;
    if (len > 0)
        buf_consume(keys, (size_t)len);
}

static void relay(int server, int terminal)
{
    AUTO_CLOSE int signals = signalfd(-1, &held, SFD_CLOEXEC);
    AUTO_BUF struct buf keys = { 0 };
    struct pollfd events[] = {
        { server, POLLIN },
        { signals, POLLIN },
        { terminal, POLLIN },
        { terminal < 0 ? -1 : STDIN_FILENO, POLLIN },
    };
    while ((poll(events, COUNT(events), -1) >= 0 || errno == EINTR) && !events[0].revents) {
        if (events[1].revents)
            pass_signal(signals, server, terminal);
        if (events[2].revents & POLLIN)
            show_output(terminal);
        pass_keys(&events[3], terminal, &keys);
        events[2].events = keys.len > 0 ? POLLIN | POLLOUT : POLLIN;
    }
}

void sudo_relay(int server, int terminal)
{
    struct termios modes;
    if (terminal < 0 || tcgetattr(STDIN_FILENO, &modes) < 0) {
        relay(server, -1);
        return;
    }
    struct termios raw = modes;
    cfmakeraw(&raw);
    tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    fd_set_nonblocking(terminal);
    relay(server, terminal);
    /* Bounded, because a process that the command left behind may write for ever. */
    for (int left = 64; left > 0 && show_output(terminal); left--)
        continue;
    tcsetattr(STDIN_FILENO, TCSANOW, &modes);
}
