/* One root process waits on the engine's socket, and hands it to dockerd as systemd would. Clients
 * queue there while dockerd starts. If it cannot start, they get the reason as Docker's own errors
 * come, so that every client shows it. */
#include "box/command.h"
#include "box/containers/containers.h"
#include "box/system/system.h"
#include "lib/base/fd.h"
#include "lib/base/json.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/confine/filter.h"
#include "lib/confine/identity.h"
#include "lib/link/system.h"

#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define ENGINE_SOCKET "/run/docker.sock"
#define ENGINE_LOG "/run/docker.log"
#define ENGINE_PID_FILE "/run/docker.pid"
#define CLIENT_WAIT_MS 1000
/* One command makes several connections, which should not each start dockerd again. */
#define RETRY_AFTER_MS 2000

static bool is_on;

bool containers_are_on(void)
{
    return is_on;
}

static bool await_input(int fd, int milliseconds)
{
    return poll(&(struct pollfd){ fd, POLLIN }, 1, milliseconds) > 0;
}

/* The request is read to its end, or the client would report a broken pipe in place of WHY. */
static void refuse_client(int listening, const char *why)
{
    AUTO_CLOSE int client = accept4(listening, NULL, NULL, SOCK_CLOEXEC);
    AUTO_JSON *body = json_pack("{s:o}", "message", json_lossy(why));
    AUTO_BUF struct buf reply = { 0 };
    buf_add_text(&reply, "HTTP/1.1 500 Internal Server Error\r\n"
                         "Content-Type: application/json\r\nConnection: close\r\n\r\n");
    if (client < 0 || json_append_to(&reply, body) < 0 || !await_input(client, CLIENT_WAIT_MS))
        return;
    send(client, reply.data, reply.len, MSG_NOSIGNAL);
    shutdown(client, SHUT_WR);
    char unused[4096];
    while (await_input(client, CLIENT_WAIT_MS) && read(client, unused, sizeof unused) > 0)
        continue;
}

static void refuse_clients(int listening, const char *why)
{
    for (uint64_t now, due = monotonic_milliseconds() + RETRY_AFTER_MS;
         (now = monotonic_milliseconds()) < due;)
        if (await_input(listening, (int)(due - now)))
            refuse_client(listening, why);
}

static int name_own_pid(void *variable, struct error *err)
{
    snprintf(variable, sizeof "LISTEN_PID=4294967295", "LISTEN_PID=%d", getpid());
    return 0;
}

/* Nothing leads out of the box, so there is nothing for a firewall to translate. With address
 * pools, dockerd makes its default bridge anew: an old gVisor does not tell it that the one which
 * it has just restored is a bridge. */
static pid_t start_dockerd(const char *path, int listening, struct error *err)
{
    char *const argv[] = {
        "dockerd",
        "--host=fd://",
        "--iptables=false",
        "--ip6tables=false",
        "--dns=" CONTAINERS_DNS_ADDRESS,
        "--default-address-pool=base=172.17.0.0/16,size=16",
        "--default-address-pool=base=172.18.0.0/15,size=22",
        "--userland-proxy-path=" ENGINE_PROGRAMS "/docker-proxy",
        NULL,
    };
    char own_pid[sizeof "LISTEN_PID=4294967295"];
    char *const envp[] = {
        "PATH=" ENGINE_PROGRAMS ":" BOX_SYSTEM_PATH,
        "HOME=/root",
        "HTTP_PROXY=" BOX_PROXY_URL,
        "HTTPS_PROXY=" BOX_PROXY_URL,
        "SSL_CERT_FILE=" BOX_CA_BUNDLE,
        "LISTEN_FDS=1",
        own_pid,
        NULL,
    };
    AUTO_CLOSE int log =
        open(ENGINE_LOG, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0644);
    const int fds[] = { -1, log, log, listening };
    return spawn(&(struct spawn){ path, argv, envp, fds, COUNT(fds), .own_session = true,
                                  .prepare = name_own_pid, .context = own_pid },
                 err);
}

static int explain_failure(struct error *err)
{
    AUTO_BUF struct buf log = { 0 };
    file_read(AT_FDCWD, ENGINE_LOG, &log);
    while (log.len > 0 && log.data[log.len - 1] == '\n')
        log.data[--log.len] = '\0';
    const char *line = strrchr(buf_text(&log), '\n');
    return fail(err, -EIO, "dockerd failed; " ENGINE_LOG " ends with: %s",
                line ? line + 1 : buf_text(&log));
}

/* A dockerd that is started by hand then stops at once, and leaves the socket alone. */
static void claim_pid_file(pid_t pid)
{
    AUTO_CLOSE int fd = open(ENGINE_PID_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    dprintf(fd, "%d", pid);
}

static int run_dockerd(const struct platform *platform, const char *path, int listening,
                       struct error *err)
{
    TRY(engine_set_up(platform, err));
    unlink(ENGINE_PID_FILE);
    pid_t dockerd = start_dockerd(path, listening, err);
    int code = dockerd < 0 ? dockerd : spawn_wait(dockerd);
    claim_pid_file(getpid());
    return code > 0 ? explain_failure(err) : code;
}

static _Noreturn void serve(const struct platform *platform, int listening)
{
    fd_close_others(&listening, 1);
    command_prepare_inheritance();
    umask(022);
    if (filter_load(&filter_guest, NULL) < 0)
        _exit(EXIT_FAILURE);
    for (;;) {
        char path[PATH_MAX];
        struct error err;
        if (!await_input(listening, -1))
            continue;
        if (!program_find("dockerd", path))
            refuse_client(listening, "this box has no container engine (dockerd); " ENGINE_ADVICE);
        else if (run_dockerd(platform, path, listening, &err) < 0)
            refuse_clients(listening, err.text);
    }
}

int containers_start(const struct platform *platform, struct error *err)
{
    struct stat status;
    if (lstat(SYSTEM_DOCKER, &status) < 0)
        return 0;
    is_on = true;
    TRY(loopback_add_range(CONTAINERS_RANGE + 1, CONTAINERS_RANGE_BITS, err));
    AUTO_CLOSE int listening = system_listen(ENGINE_SOCKET, err);
    TRY(listening);
    pid_t server = fork();
    if (server < 0)
        return fail(err, -errno, "cannot wait for the engine's clients: %m");
    if (server == 0)
        serve(platform, listening);
    claim_pid_file(server);
    return 0;
}
