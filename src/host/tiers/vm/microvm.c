/* The microvm tier: the box has its own kernel, and virtiofsd serves the box's root to it. The
 * host's mounts, not the guest, enforce what is read-only. */
#include "host/tiers/tool.h"
#include "host/tiers/vm/guest_plan.h"
#include "host/tiers/vm/qemu.h"
#include "lib/base/fd.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"
#include "lib/confine/filter.h"
#include "lib/confine/identity.h"
#include "lib/confine/landlock.h"
#include "lib/link/control.h"
#include "lib/link/guest.h"

#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#define SOCKET_FOLDER QEMU_FILES "/sockets"
#define SOCKET_PATH SOCKET_FOLDER "/files"
#define DROPPED_CAPABILITIES "-chown:-fowner:-fsetid:-setgid:-setuid:-mknod:-setfcap"
/* The first release of the Rust virtiofsd that can translate uids. */
#define RUST_OLDEST "1.13"

/* There are two virtiofsd servers: QEMU's own, up to QEMU 7, and its successor in Rust. */
struct server {
    struct engine engine;
    char *const *argv;
    /* The Rust server enters the shared folder only as uid 0. So it runs in a user namespace that
     * maps the box's uid to 0, and it translates that uid back for the guest. */
    bool needs_uid_0;
};

/* The user can change a lent file while the box runs, so the guest must not trust a cached size.
 * QEMU's server makes the guest ask every time; the Rust server only after a second. */
static char *const qemu_server_argv[] = {
    "virtiofsd",
    "--fd=3",
    "--rlimit-nofile=0",
    ("-osource=" ENGINE_BOX ",sandbox=chroot,announce_submounts,log_level=err"),
    "-ocache=always,timeout=0",
    ("-omodcaps=" DROPPED_CAPABILITIES),
    NULL,
};
static char *const rust_server_argv[] = {
    "virtiofsd",
    "--fd=3",
    "--rlimit-nofile=0",
    ("--shared-dir=" ENGINE_BOX),
    "--sandbox=chroot",
    "--seccomp=kill",
    "--cache=auto",
    "--announce-submounts",
    "--inode-file-handles=never",
    "--log-level=error",
    ("--modcaps=" DROPPED_CAPABILITIES),
    "--translate-uid=map:1000:0:1",
    "--translate-gid=map:1000:0:1",
    NULL,
};
_Static_assert(BOX_UID == 1000, "virtiofsd's arguments name the box's uid");

/* QEMU's virtiofsd exits, even for --version, if it has supplementary groups and cannot drop them.
 * An ordinary user never can, so the server keeps them, as a box does on every other tier. */
static int hide_groups(void *context, struct error *err)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail(err, -errno, "cannot confine virtiofsd: %m");
    return filter_load(&filter_no_groups, err);
}

static int find_server(const struct state *state, const struct policy *policy,
                       struct server *server, struct error *err)
{
    static const struct engine_kind virtiofsd = {
        "virtiofsd",
        { "/usr/libexec/virtiofsd", "/usr/lib/qemu/virtiofsd" },
        "virtiofsd " RUST_OLDEST " or newer, or QEMU 7's,",
        "virtiofsd ",
        hide_groups,
    };
    TRY(engine_find(state, policy, &virtiofsd, &server->engine, err));
    const char *version = server->engine.version;
    bool is_from_qemu = text_after(version, "version ");
    if (!is_from_qemu && strverscmp(version, RUST_OLDEST) < 0)
        return fail(err, -ENOTSUP,
                    "virtiofsd at %s is too old: it is %s, and Cordon needs " RUST_OLDEST
                    "; name a newer one under `engines: {virtiofsd: PATH}`, or use --tier vm",
                    server->engine.path, version);
    server->argv = is_from_qemu ? qemu_server_argv : rust_server_argv;
    server->needs_uid_0 = !is_from_qemu;
    return 0;
}

static int check(const struct state *state, const struct policy *policy, struct engine *engine,
                 struct error *err)
{
    struct server server;
    TRY(qemu_check(state, policy, engine, err));
    return find_server(state, policy, &server, err);
}

/* The server enters the shared folder with chroot, so it cannot run under filter_box. It then drops
 * all capabilities but CAP_DAC_OVERRIDE, and loads a narrower filter of its own. */
static int confine_server(void *context, struct error *err)
{
    static const struct path_rule rules[] = {
        { "/", ACCESS_READ | ACCESS_EXECUTE },
        { "/dev/null", ACCESS_WRITE },
        { ENGINE_BOX, ACCESS_WRITE },
    };
    const struct server *server = context;
    fd_raise_limit();
    TRY(server->needs_uid_0 ? namespaces_enter(0, 0, err) : hide_groups(NULL, err));
    TRY(capabilities_keep(1U << CAP_DAC_OVERRIDE | 1U << CAP_SYS_CHROOT | 1U << CAP_SETPCAP, err));
    return landlock_restrict(rules, COUNT(rules), err);
}

/* QEMU would keep running if the server died. So QEMU gets the read end of a pipe that only the
 * server can write. When the pipe closes, the kernel sends QEMU SIGTERM. */
static int open_exit_pipe(int *qemu_end, int *server_end)
{
    if (fd_pipe(qemu_end, server_end) < 0 || fcntl(*qemu_end, F_SETOWN, getpid()) < 0 ||
        fcntl(*qemu_end, F_SETSIG, SIGTERM) < 0 || fcntl(*qemu_end, F_SETFL, O_ASYNC) < 0)
        return last_errno();
    return 0;
}

static int start_server(const struct launch *launch, void *context, struct error *err)
{
    const struct sockaddr_un address = { AF_UNIX, SOCKET_PATH };
    AUTO_CLOSE int listening = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    AUTO_CLOSE int qemu_end = -1, server_end = -1;
    if (listening < 0 || bind(listening, (const void *)&address, sizeof address) < 0 ||
        listen(listening, 1) < 0 || open_exit_pipe(&qemu_end, &server_end) < 0)
        return fail(err, -errno, "cannot make virtiofsd's socket: %m");
    struct server *server = context;
    const int fds[] = { -1, -1, launch->diagnostics, listening, server_end };
    TRY(spawn(&(struct spawn){ server->engine.path, server->argv, NULL, fds, COUNT(fds),
                               .prepare = confine_server, .context = server },
              err));
    return take_fd(&qemu_end);
}

static pid_t start(const struct launch *launch, struct error *err)
{
    static const char *const modules[] = {
        "kernel/fs/fuse/fuse.ko",
        "kernel/fs/fuse/virtiofs.ko",
        NULL,
    };
    static char *const devices[] = {
        "-chardev", "socket,id=files,path=" SOCKET_PATH,
        "-device",  "vhost-user-fs-device,chardev=files,tag=" GUEST_SHARE_TAG,
        NULL,
    };
    struct server server;
    TRY(find_server(launch->state, launch->policy, &server, err));
    AUTO(root_plan_free) struct root_plan plan = { 0 };
    TRY(guest_plan_files(launch->plan, true, &plan, err));
    TRY(root_plan_make(&plan, ENTRY_SCRATCH, SOCKET_FOLDER, NULL, err));
    TRY(tool_add_program(server.engine.path, &plan, err));
    const struct machine machine = { "microvm", modules,      devices, false,
                                     &plan,     start_server, &server };
    return qemu_start(launch, &machine, err);
}

const struct tier tier_microvm = {
    "microvm", "qemu", false, check, start, qemu_prepare, .is_machine = true,
};
