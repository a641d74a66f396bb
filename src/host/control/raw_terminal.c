#include "host/control/raw_terminal.h"

#include "lib/base/error.h"
#include "lib/base/fd.h"

#include <signal.h>
#include <string.h>
#include <termios.h>

static const char leave_alternate_screen[] = "\033[?1049l";
/* A program that is left while it draws has its cursor in the middle of its text. */
static const char clear_below[] = "\r\n\033[J";

static const char reset_modes[] =
    "\033[?2026l"                                  /* synchronised output */
    "\033[0m\033(B\017"                            /* colours and character set */
    "\033[?25h\033[?7h\033[4l"                     /* cursor shown, lines wrap, no insertion */
    "\0337\033[r\0338"                             /* the whole screen scrolls */
    "\033[?1l\033>\033[?2004l"                     /* cursor keys, keypad, bracketed paste */
    "\033[?1000l\033[?1002l\033[?1003l\033[?1006l" /* mouse */
    "\033[?1004l\033[>4m\033[<9u";                 /* focus reports, extended keys */

static _Noreturn void guard(int hold, const struct termios *modes,
                            const struct terminal_filter *filter)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    /* Its own group, so that a kill of the whole job spares it. */
    setpgid(0, 0);
    fd_close_others(&hold, 1);
    char never;
    fd_read_exactly(hold, &never, 1);
    if (filter->on_alternate_screen)
        fd_write_all(STDOUT_FILENO, leave_alternate_screen, strlen(leave_alternate_screen));
    else if (terminal_filter_is_drawing(filter))
        fd_write_all(STDOUT_FILENO, clear_below, strlen(clear_below));
    if (filter->changed_modes)
        fd_write_all(STDOUT_FILENO, reset_modes, strlen(reset_modes));
    for (unsigned i = 0; i < filter->saved_titles; i++)
        fd_write_all(STDOUT_FILENO, RESTORE_TITLE, strlen(RESTORE_TITLE));
    /* Unread input goes too: it may be the terminal's answers to the box, not meant for a shell. */
    tcflush(STDIN_FILENO, TCIFLUSH);
    tcsetattr(STDIN_FILENO, TCSANOW, modes);
    _exit(0);
}

pid_t raw_terminal_enter(const struct terminal_filter *filter, int *hold)
{
    struct termios modes;
    AUTO_CLOSE int held = -1;
    if (tcgetattr(STDIN_FILENO, &modes) < 0 || fd_pipe(&held, hold) < 0)
        return last_errno();
    pid_t pid = fork();
    if (pid == 0)
        guard(held, &modes, filter);
    cfmakeraw(&modes);
    return pid < 0 || tcsetattr(STDIN_FILENO, TCSANOW, &modes) < 0 ? last_errno() : pid;
}
