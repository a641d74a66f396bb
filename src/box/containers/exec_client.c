/* `runc exec --detach`, through exec_server.c. The engine waits for the process in the pid file
 * and signals it, so a child stays behind to stand for the command. */
#include "box/containers/containers.h"
#include "box/system/sudo.h"
#include "lib/base/fd.h"
#include "lib/base/json.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"

#include <signal.h>
#include <stdio.h>

static int enter_container(int server)
{
    char unused;
    int fds[FDS_PER_MESSAGE];
    size_t count = 0;
    if (fd_receive_with(server, &unused, 1, fds, &count) != 1 || count != 1)
        return -EPIPE;
    AUTO_CLOSE int root = fds[0];
    return fchdir(root) < 0 || chroot(".") < 0 ? last_errno() : 0;
}

static int add_home(struct strlist *envp, uid_t uid)
{
    for (size_t i = 0; i < envp->count; i++)
        if (text_after(envp->items[i], "HOME="))
            return 0;
    struct account account;
    return strlist_addf(envp, "HOME=%s", account_of_uid(uid, &account) == 0 ? account.home : "/");
}

static int put_request(const json_t *process, struct buf *out)
{
    const json_t *user = json_object_get(process, "user");
    const json_t *groups = json_object_get(user, "additionalGids");
    const json_t *size = json_object_get(process, "consoleSize");
    AUTO_STRLIST struct strlist argv = { 0 };
    AUTO_STRLIST struct strlist envp = { 0 };
    TRY(json_to_strlist(json_object_get(process, "args"), &argv));
    TRY(json_to_strlist(json_object_get(process, "env"), &envp));
    TRY(add_home(&envp, (uid_t)json_int_at(user, "uid")));
    buf_put_u32(out, (uint32_t)json_int_at(user, "uid"));
    buf_put_u32(out, (uint32_t)json_int_at(user, "gid"));
    buf_put_u32(out, (uint32_t)json_int_or(user, "umask", 022));
    buf_put_u8(out, json_true_at(process, "terminal")
                        ? TERMINAL_INPUT | TERMINAL_OUTPUT | TERMINAL_ERRORS
                        : 0);
    buf_put_u16(out, (uint16_t)json_int_at(size, "height"));
    buf_put_u16(out, (uint16_t)json_int_at(size, "width"));
    buf_put_string(out, "");
    buf_put_strlist(out, &argv);
    buf_put_strlist(out, &envp);
    for (size_t i = 0; i < json_array_size(groups); i++)
        buf_put_u32(out, (uint32_t)json_integer_value(json_array_get(groups, i)));
    return out->failed;
}

static int send_request(int server, const json_t *process, struct error *err)
{
    const char *path = json_text_or_empty(process, "cwd");
    AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return fail(err, -errno, "cannot enter %s in the container: %m", path);
    const int fds[] = { STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, folder };
    AUTO_BUF struct buf fields = { 0 };
    AUTO_BUF struct buf request = { 0 };
    if (put_request(process, &fields) < 0 || buf_put_blob(&request, fields.data, fields.len) < 0 ||
        fd_send_with(server, &(char){ SUDO_RUN }, 1, fds, COUNT(fds)) != 1 ||
        fd_write_all(server, request.data, request.len) < 0)
        return fail(err, -EPIPE, "cannot send the command to the container");
    return 0;
}

/* The command's terminal, if it has one, goes to the engine's CONSOLE. */
static int await_start(int server, int console, struct error *err)
{
    struct sudo_reply reply;
    int fds[FDS_PER_MESSAGE];
    size_t count = 0;
    if (fd_receive_with(server, &reply, sizeof reply, fds, &count) != sizeof reply)
        return fail(err, -EPIPE, "the container has stopped");
    if (reply.failure.code < 0)
        return fail(err, reply.failure.code, "%.*s", (int)sizeof reply.failure.text - 1,
                    reply.failure.text);
    if (count > 0 && fd_send_with(console, "/dev/ptmx", strlen("/dev/ptmx"), fds, 1) < 0)
        return fail(err, -EPIPE, "cannot hand the command's terminal to the engine");
    return 0;
}

/* If the server ends first, the container was stopped, which kills its commands. */
static _Noreturn void stand_for_command(int server, int null)
{
    for (int fd = 0; fd < 3; fd++)
        dup2(null, fd);
    fd_close_others(&server, 1);
    sudo_relay(server, -1);
    struct sudo_reply reply;
    _exit(
        exit_code_of(fd_read_exactly(server, &reply, sizeof reply) == 0 ? reply.status : SIGKILL));
}

int exec_through_server(int server, const json_t *process, char **argv, struct error *err)
{
    char **console_path = option_value(argv, "--console-socket");
    char **pid_path = option_value(argv, "--pid-file");
    AUTO_CLOSE int console = console_path ? system_dial(*console_path) : -1;
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    AUTO_CLOSE int pid_file = pid_path ? open(*pid_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644) : -1;
    if (pid_file < 0 || enter_container(server) < 0)
        return fail(err, -EIO, "cannot enter the container");
    TRY(send_request(server, process, err));
    TRY(await_start(server, console, err));
    sudo_hold_signals();
    pid_t child = fork();
    if (child == 0)
        stand_for_command(server, null);
    if (child < 0 || dprintf(pid_file, "%d", child) < 0)
        return fail(err, -errno, "cannot follow the command: %m");
    return 0;
}
