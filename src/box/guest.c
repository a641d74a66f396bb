#include "box/guest.h"

#include "box/command.h"
#include "box/mirror.h"
#include "box/system/system.h"
#include "lib/base/file.h"
#include "lib/base/say.h"
#include "lib/base/spawn.h"
#include "lib/confine/filter.h"
#include "lib/confine/identity.h"
#include "lib/link/guest.h"
#include "lib/wire/relay.h"

#include <glob.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/module.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <termios.h>

#define DEVICE_POLL_US 2000
#define OPEN_FILES 524288

static int mirror_socket = -1;

static int mount_new(const char *source, const char *path, const char *type, unsigned long flags,
                     const char *options, struct error *err)
{
    if ((mkdir(path, 0755) < 0 && errno != EEXIST) || mount(source, path, type, flags, options) < 0)
        return fail(err, -errno, "cannot mount %s as %s: %m", source, type);
    return 0;
}

static int load_modules(struct error *err)
{
    for (size_t i = 0;; i++) {
        char path[32];
        snprintf(path, sizeof path, GUEST_MODULE_PATH, i);
        AUTO_CLOSE int module = open(path, O_RDONLY | O_CLOEXEC);
        if (module < 0)
            return 0;
        int flags = is_elf(path) ? 0 : MODULE_INIT_COMPRESSED_FILE;
        if (syscall(SYS_finit_module, module, "", flags) < 0)
            return fail(err, -errno, "cannot load the kernel's %s: %m", path);
    }
}

/* A virtio port appears, and then connects, shortly after its driver has loaded. Until then, poll
 * reports a hang-up. The monitor limits this wait. */
static int open_port(const char *pattern, int number, struct error *err)
{
    AUTO_CLOSE int port = -1;
    for (struct pollfd state = { .revents = POLLHUP };; usleep(DEVICE_POLL_US)) {
        glob_t found;
        if (port < 0 && glob(pattern, 0, NULL, &found) == 0) {
            state.fd = port = open(found.gl_pathv[0], O_RDWR | O_CLOEXEC);
            globfree(&found);
        }
        if (port >= 0 && poll(&state, 1, 0) == 0)
            break;
    }
    if (port == number)
        return take_fd(&port);
    return fail(err, -EBADF, "the link %s is not descriptor %d", pattern, number);
}

static int set_up_kernel(struct error *err)
{
    static const char *const settings[][2] = {
        { "/proc/sys/kernel/modules_disabled", "1" },
        { "/proc/sys/kernel/dmesg_restrict", "1" },
        /* Using too much memory then ends the box, as in a cgroup, instead of failing a call. */
        { "/proc/sys/vm/overcommit_memory", "1" },
        { "/proc/sys/net/ipv4/ip_unprivileged_port_start", "0" },
    };
    for (size_t i = 0; i < COUNT(settings); i++)
        if (file_write_existing(AT_FDCWD, settings[i][0], settings[i][1]) < 0)
            return fail(err, -errno, "cannot set %s: %m", settings[i][0]);
    /* The guest's clock was set to the nearest second. If it were behind the host's, `make` would
     * complain of files from the future. */
    struct timeval now, later;
    gettimeofday(&now, NULL);
    timeradd(&now, (&(struct timeval){ .tv_usec = 500000 }), &later);
    settimeofday(&later, NULL);
    return loopback_enable(err);
}

static int become_box(const struct platform *platform, const char *name, uint64_t pids,
                      struct error *err)
{
    TRY(guest_enter_root(err));
    if (sethostname(name, strlen(name)) < 0 ||
        setrlimit(RLIMIT_NPROC, &(struct rlimit){ pids, pids }) < 0 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ OPEN_FILES, OPEN_FILES }) < 0)
        return fail(err, -errno, "cannot set the box's name and limits: %m");
    TRY(system_start(platform, err));
    TRY(capabilities_keep(1U << CAP_SETUID | 1U << CAP_SETGID, err));
    TRY(identity_assume(BOX_UID, err));
    if (capabilities_set(0, 0) < 0)
        return fail(err, -errno, "cannot drop capabilities: %m");
    return filter_load(&filter_guest, err);
}

/* Pid 1 must not exit: the kernel's panic would push the error message out of sight. */
static _Noreturn void halt(const struct error *why)
{
    if (why)
        say("%s", why->text);
    tcdrain(STDERR_FILENO);
    reboot(RB_AUTOBOOT);
    _exit(EXIT_FAILURE);
}

static int prepare_machine(bool has_own_disk, struct error *err)
{
    TRY(mount_new("dev", "/dev", "devtmpfs", 0, NULL, err));
    TRY(mount_new("proc", "/proc", "proc", 0, NULL, err));
    TRY(load_modules(err));
    TRY(open_port("/dev/vport*p1", CONTROL_LINK_FD, err));
    TRY(open_port("/dev/vport*p2", NETWORK_LINK_FD, err));
    TRY(set_up_kernel(err));
    if (!has_own_disk)
        return mount_new(GUEST_SHARE_TAG, GUEST_OWN, "virtiofs", 0, NULL, err);
    TRY(mount_new("/dev/vda", GUEST_SYSTEM_DISK, "ext4", MS_RDONLY, NULL, err));
    return mount_new("/dev/vdb", GUEST_OWN, "ext4", MS_NOATIME, "noinit_itable,discard", err);
}

static int boot(const struct platform *platform, struct error *err)
{
    bool has_own_disk = platform->has_own_disk;
    TRY(prepare_machine(has_own_disk, err));
    AUTO_BUF struct buf text = { 0 };
    file_read(AT_FDCWD, GUEST_PLAN_PATH, &text);
    struct reader plan = reader_of(text.data, text.len);
    const char *name = reader_string(&plan, HOST_NAME_MAX);
    uint64_t pids = reader_u64(&plan);
    AUTO_STRLIST struct strlist writable = { 0 };
    TRY(guest_build_root(&plan, &writable, err));
    AUTO(mirror_free) struct mirror *mirror = NULL;
    if (has_own_disk)
        TRY(mirror_new(&writable, &mirror, &mirror_socket, err));
    pid_t box = unshare(CLONE_NEWPID) < 0 ? -1 : fork();
    if (box < 0)
        return fail(err, -errno, "cannot start the box: %m");
    if (box == 0)
        return become_box(platform, name, pids, err);
    close_fd(&mirror_socket);
    if (mirror)
        TRY(mirror_serve(mirror, err));
    spawn_wait(box);
    halt(NULL);
}

int guest_boot(const struct platform *platform, struct error *err)
{
    if (boot(platform, err) < 0)
        halt(err);
    return 0;
}

int guest_on_mirror(void *init, struct stream **stream, struct reader *fields)
{
    struct event_base *loop = ((struct init *)init)->loop;
    return relay_start(take_ptr(stream), stream_from_fd(loop, take_fd(&mirror_socket), STREAM_BOTH),
                       NULL, NULL);
}

bool guest_ran_out(void)
{
    AUTO_BUF struct buf counts = { 0 };
    return file_read(AT_FDCWD, "/proc/vmstat", &counts) == 0 &&
           strstr(buf_text(&counts), "\noom_kill ") && !strstr(buf_text(&counts), "\noom_kill 0\n");
}
