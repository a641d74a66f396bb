#include "box/command.h"
#include "box/system/sudo.h"
#include "lib/base/fd.h"
#include "lib/base/options.h"
#include "lib/confine/filter.h"
#include "lib/confine/identity.h"

#include <arpa/inet.h>
#include <grp.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

struct sudo_request {
    const struct platform *platform;
    int fds[FDS_PER_MESSAGE];
    uid_t uid;
    gid_t gid;
    gid_t groups[NGROUPS_MAX];
    size_t group_count;
    struct buf bytes;
    struct command command;
};

static int read_request(int client, struct sudo_request *request)
{
    uint32_t len;
    TRY(fd_read_exactly(client, &len, sizeof len));
    char *bytes = buf_reserve(&request->bytes, len = ntohl(len));
    TRY(bytes ? fd_read_exactly(client, bytes, len) : -E2BIG);
    struct reader fields = reader_of(bytes, len);
    struct command *command = &request->command;
    request->uid = reader_u32(&fields);
    request->gid = reader_u32(&fields);
    umask(reader_u32(&fields));
    command->terminal = reader_u8(&fields);
    command->size.ws_row = reader_u16(&fields);
    command->size.ws_col = reader_u16(&fields);
    command->folder = reader_string(&fields, PATH_MAX);
    reader_strlist(&fields, &command->argv);
    reader_strlist(&fields, &command->envp);
    while (fields.left > 0 && !fields.failed && request->group_count < NGROUPS_MAX)
        request->groups[request->group_count++] = reader_u32(&fields);
    return command->argv.count > 0 ? reader_finish(&fields) : -EBADMSG;
}

/* The client's folder is in the user's view, where the system is read-only. So it is entered again
 * by its path, if it still has one. */
static int enter_folder(const struct sudo_request *request, struct error *err)
{
    const char *folder = request->command.folder;
    if (folder[0] && chdir(folder) == 0)
        return 0;
    return fchdir(request->fds[3]) < 0 ? fail(err, -errno, "cannot enter the folder: %m") : 0;
}

static int assume_account(void *context)
{
    const struct sudo_request *request = context;
    /* The host's setuid programs belong to nobody here, and would make root that user. */
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return last_errno();
    if (request->uid == BOX_UID && request->platform->user_is_root) {
        TRY(namespaces_enter(0, BOX_UID, NULL));
        TRY(capabilities_drop(NULL));
    } else if (setgroups(request->group_count, request->groups) < 0 ||
               setresgid(request->gid, request->gid, request->gid) < 0 ||
               setresuid(request->uid, request->uid, request->uid) < 0) {
        return last_errno();
    }
    return filter_load(&filter_guest, NULL);
}

static void pass_signal(const struct sudo_request *request, pid_t command, int terminal, int number)
{
    struct winsize size;
    if (number == SIGWINCH && terminal >= 0 && ioctl(terminal, TIOCGWINSZ, &size) == 0)
        command_resize(request->platform, command, terminal, &size);
    else
        kill(-command, number);
}

/* A client that is killed takes the command along, so that a timeout ends it. */
static int await_command(const struct sudo_request *request, int client, pid_t command,
                         int terminal)
{
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    AUTO_CLOSE int ended = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
    struct pollfd events[] = { { ended, POLLIN }, { client, POLLIN } };
    int status = 0;
    while (waitpid(command, &status, WNOHANG) == 0 && poll(events, COUNT(events), -1) >= 0) {
        struct signalfd_siginfo unused;
        unsigned char number = SIGKILL;
        if (events[0].revents)
            fd_read_exactly(ended, &unused, sizeof unused);
        if (!events[1].revents)
            continue;
        if (read(client, &number, 1) != 1)
            events[1].fd = -1;
        pass_signal(request, command, terminal, number);
    }
    return status;
}

static void run(struct sudo_request *request, int client)
{
    struct sudo_reply reply = { 0 };
    AUTO(command_ends_close) struct command_ends ends = COMMAND_ENDS_INIT;
    struct command *command = &request->command;
    command->streams = request->fds;
    command->prepare = assume_account;
    command->context = request;
    pid_t pid = enter_folder(request, &reply.failure);
    command->folder = ".";
    if (pid == 0)
        pid = command_start(request->platform, command, &ends, &reply.failure);
    for (size_t i = 0; i < COUNT(request->fds); i++)
        close_fd(&request->fds[i]);
    reply.failure.code = pid < 0 ? pid : 0;
    fd_send_with(client, &reply, sizeof reply, &ends.terminal, ends.terminal >= 0);
    if (pid < 0)
        return;
    reply.status = await_command(request, client, pid, ends.terminal);
    system_save(SAVE_ROOT, &reply.failure);
    fd_send_with(client, &reply, sizeof reply, NULL, 0);
}

void sudo_serve(const struct platform *platform, int client)
{
    static struct sudo_request request;
    request.platform = platform;
    char kind = 0;
    size_t fd_count = 0;
    fd_receive_with(client, &kind, 1, request.fds, &fd_count);
    if (kind == SUDO_KILL_ALL)
        kill(-1, SIGKILL);
    else if (fd_count == COUNT(request.fds) && read_request(client, &request) == 0)
        run(&request, client);
}
