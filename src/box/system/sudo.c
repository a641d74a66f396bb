/* The box's `sudo`. It has no privilege, and asks for no password: the keeper runs the command. */
#include "box/system/sudo.h"

#include "lib/base/fd.h"
#include "lib/base/options.h"
#include "lib/base/text.h"
#include "lib/link/system.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#define USAGE                                                                           \
    "usage: sudo [-bEHknS] [-u USER] [-g GROUP] [-D FOLDER] [-i | -s] [NAME=VALUE...] " \
    "COMMAND...\n"                                                                      \
    "       sudo -v | -l | -k | -V\n"

/* The options about passwords are accepted, and do nothing. */
static const char letters[] = "+AbD:Eg:HhiKklnPp:Ssu:Vv";
static const struct option long_options[] = {
    { "askpass", no_argument, NULL, 'A' },
    { "background", no_argument, NULL, 'b' },
    { "chdir", required_argument, NULL, 'D' },
    { "preserve-env", optional_argument, NULL, 'E' },
    { "group", required_argument, NULL, 'g' },
    { "set-home", no_argument, NULL, 'H' },
    { "help", no_argument, NULL, 'h' },
    { "login", no_argument, NULL, 'i' },
    { "remove-timestamp", no_argument, NULL, 'K' },
    { "reset-timestamp", no_argument, NULL, 'k' },
    { "list", no_argument, NULL, 'l' },
    { "non-interactive", no_argument, NULL, 'n' },
    { "prompt", required_argument, NULL, 'p' },
    { "stdin", no_argument, NULL, 'S' },
    { "shell", no_argument, NULL, 's' },
    { "user", required_argument, NULL, 'u' },
    { "version", no_argument, NULL, 'V' },
    { "validate", no_argument, NULL, 'v' },
    { 0 },
};

static void take_option(int letter, struct sudo_options *options)
{
    if (letter == 'h' || letter == 'V' || letter == '?') {
        fputs(letter == 'V' ? "sudo of Cordon " CORDON_VERSION "\n" : USAGE,
              letter == '?' ? stderr : stdout);
        exit(letter == '?');
    }
    options->keeps_environment |= letter == 'E' && !optarg;
    for (char *name; letter == 'E' && (name = strsep(&optarg, ","));)
        strlist_add(&options->kept, name);
    options->user = letter == 'u' ? optarg : options->user;
    options->group = letter == 'g' ? optarg : options->group;
    options->folder = letter == 'D' ? optarg : options->folder;
    options->sets_home |= letter == 'H' || letter == 'i';
    options->is_login |= letter == 'i';
    options->is_shell |= letter == 's';
    options->in_background |= letter == 'b';
    options->lists |= letter == 'l';
    options->runs_nothing |= letter == 'v' || letter == 'k' || letter == 'K';
}

/* Gives the command. Settings and options may come in any order before it. */
static char **read_options(int argc, char **argv, struct sudo_options *options)
{
    for (;;) {
        for (int letter; (letter = getopt_long(argc, argv, letters, long_options, NULL)) != -1;)
            take_option(letter, options);
        const char *word = argv[optind];
        if (!word || word[0] == '=' || word[strcspn(word, "=/")] != '=')
            return argv + optind;
        strlist_add(&options->settings, argv[optind++]);
    }
}

/* As sudo does, this lets the shell expand variables and nothing else. */
static void add_script(char *const *words, struct strlist *argv)
{
    AUTO_BUF struct buf script = { 0 };
    for (; *words; words++) {
        for (const char *at = *words; *at; at++)
            buf_printf(&script,
                       *at == '\n'                                         ? "'%c'"
                       : isalnum((unsigned char)*at) || strchr("_-$", *at) ? "%c"
                                                                           : "\\%c",
                       *at);
        buf_add_text(&script, **words ? " " : "'' ");
    }
    strlist_add(argv, "-c");
    strlist_add(argv, buf_text(&script));
    argv->failed = argv->failed ?: script.failed;
}

static int choose_command(const struct sudo_options *options, const struct account *target,
                          char *const *words, struct strlist *argv)
{
    if (!options->is_login && !options->is_shell)
        return strlist_add_all(argv, words);
    strlist_add(argv, options->is_login ? target->shell : getenv("SHELL") ?: target->shell);
    if (options->is_login)
        strlist_add(argv, "-l");
    if (*words)
        add_script(words, argv);
    return argv->failed;
}

static int find_target(const struct sudo_options *options, struct account *target,
                       struct error *err)
{
    char own[16];
    snprintf(own, sizeof own, "#%u", getuid());
    const char *user = options->user ?: options->group ? own : "#0";
    *target = (struct account){ "root", 0, 0, "/root", "/bin/sh" };
    if (account_find(user, target) < 0 && !text_equal(user, "#0"))
        return fail(err, -ENOENT, "unknown user %s", user);
    if (options->group && group_find(options->group, &target->gid) < 0)
        return fail(err, -ENOENT, "unknown group %s", options->group);
    return 0;
}

static int encode(const struct sudo_options *options, char *const *words, struct buf *out,
                  struct error *err)
{
    struct account target;
    AUTO_STRLIST struct strlist argv = { 0 }, envp = { 0 };
    TRY(find_target(options, &target, err));
    if (choose_command(options, &target, words, &argv) < 0 ||
        sudo_environment(options, &target, &argv, &envp) < 0)
        return fail_memory(err);
    if (options->folder && chdir(options->folder) < 0)
        return fail(err, -errno, "cannot enter %s: %m", options->folder);
    AUTO_FREE char *here = getcwd(NULL, 0);
    struct winsize size = { 0 };
    ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
    buf_put_u32(out, target.uid);
    buf_put_u32(out, target.gid);
    buf_put_u32(out, umask(0) | 022);
    buf_put_u8(out, (uint8_t)(options->in_background ? 0 : sudo_terminal_streams()));
    buf_put_u16(out, size.ws_row);
    buf_put_u16(out, size.ws_col);
    buf_put_string(out, options->is_login && !options->folder ? target.home : here);
    buf_put_strlist(out, &argv);
    buf_put_strlist(out, &envp);
    buf_put_u32(out, target.gid);
    groups_put(target.name, out);
    return out->failed ? fail_memory(err) : 0;
}

/* Gives the command's wait status. */
static int run(int server, const struct buf *request, struct error *err)
{
    AUTO_CLOSE int folder = open(".", O_PATH | O_CLOEXEC);
    int fds[FDS_PER_MESSAGE] = { STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, folder };
    uint32_t len = htonl((uint32_t)request->len);
    struct sudo_reply reply;
    size_t terminals = 0;
    if (fd_send_with(server, &(char){ SUDO_RUN }, 1, fds, COUNT(fds)) < 0 ||
        fd_send_with(server, &len, sizeof len, NULL, 0) < 0 ||
        fd_write_all(server, request->data, request->len) < 0 ||
        fd_receive_with(server, &reply, sizeof reply, fds, &terminals) != sizeof reply)
        return fail(err, -EAGAIN, "cannot start the command; the box may have too many processes");
    if (reply.failure.code < 0)
        return fail(err, reply.failure.code, "%s", reply.failure.text);
    sudo_relay(server, terminals > 0 ? fds[0] : -1);
    if (fd_read_exactly(server, &reply, sizeof reply) < 0)
        return SIGKILL;
    if (reply.failure.code < 0)
        fprintf(stderr, "sudo: %s\n", reply.failure.text);
    /* Success means that the command's work is saved. */
    return reply.failure.code < 0 && reply.status == 0 ? W_EXITCODE(EXIT_REFUSED, 0) : reply.status;
}

/* A shell stops a script only if the command itself died of the signal. */
static int exit_as(int status)
{
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, WTERMSIG(status));
    signal(WTERMSIG(status), SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(WTERMSIG(status));
    return 128 + WTERMSIG(status);
}

static int sudo(const struct sudo_options *options, char *const *words, struct error *err)
{
    if (access(SYSTEM_SUDO_SOCKET, F_OK) < 0)
        return fail(
            err, -EPERM,
            "this Cordon box has no root. Ask for it with `cordon request sudo --why TEXT`, "
            "or start the box with --sudo");
    if (options->lists)
        return puts(*words ?: "(ALL : ALL) NOPASSWD: ALL") < 0 ? -EIO : 0;
    if (!*words && !options->is_login && !options->is_shell)
        return options->runs_nothing ? 0 : fail(err, -EINVAL, "give a command\n%s", USAGE);
    AUTO_BUF struct buf request = { 0 };
    TRY(encode(options, words, &request, err));
    pid_t child = options->in_background ? fork() : 0;
    if (child != 0)
        return child < 0 ? fail(err, -errno, "%m") : 0;
    sudo_hold_signals();
    AUTO_CLOSE int server = system_dial(SYSTEM_SUDO_SOCKET);
    return server < 0 ? fail(err, server, SYSTEM_SUDO_SOCKET ": %m") : run(server, &request, err);
}

int sudo_main(int argc, char **argv)
{
    static struct sudo_options options;
    struct error err = { 0 };
    fd_fill_standard();
    char *const *words = read_options(argc, argv, &options);
    int status = sudo(&options, words, &err);
    if (status >= 0)
        return exit_as(status);
    fprintf(stderr, "sudo: %s\n", err.text);
    return EXIT_REFUSED;
}
