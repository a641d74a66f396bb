#include "box/containers/containers.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>

#define CGROUPS "/sys/fs/cgroup"

static int mount_kernel(const char *type, const char *path, const char *options, struct error *err)
{
    mkdir(path, 0755);
    if (mount(type, path, type, MS_NOSUID | MS_NODEV | MS_NOEXEC, options) < 0)
        return fail(err, -errno, "cannot mount %s for the container engine: %m", path);
    return 0;
}

static int mount_gvisor_cgroups(struct error *err)
{
    static const char *const controllers[] = {
        "cpu", "cpuacct", "cpuset", "devices", "memory",
    };
    TRY(mount_kernel("tmpfs", CGROUPS, "mode=0755", err));
    for (size_t i = 0; i < COUNT(controllers); i++) {
        char path[32];
        snprintf(path, sizeof path, CGROUPS "/%s", controllers[i]);
        TRY(mount_kernel("cgroup", path, controllers[i], err));
    }
    return 0;
}

static int link_program(const char *path, struct error *err)
{
    if (symlink(BOX_INIT_PATH, path) < 0 && errno != EEXIST)
        return fail(err, -errno, "cannot make %s: %m", path);
    return 0;
}

/* runtime.c uses EXEC_HOOK only if it is there. */
static int link_programs(bool is_gvisor, struct error *err)
{
    mkdir(ENGINE_PROGRAMS, 0755);
    TRY(link_program(ENGINE_PROGRAMS "/runc", err));
    TRY(link_program(ENGINE_PROGRAMS "/iptables", err));
    TRY(link_program(ENGINE_PROGRAMS "/docker-proxy", err));
    TRY(link_program(ENGINE_PROGRAMS "/" BUNDLES_HOOK, err));
    return is_gvisor ? link_program(ENGINE_PROGRAMS "/" EXEC_HOOK, err) : 0;
}

/* BOX_RUNTIME also holds the socket for requests, so containers get copies. */
static int write_trust_files(struct error *err)
{
    static const struct {
        const char *path, *source, *text;
    } files[] = {
        { ENGINE_TRUST "/ca.pem", BOX_CA_FILE },
        { ENGINE_TRUST "/ca-bundle.pem", BOX_CA_BUNDLE },
        { ENGINE_TRUST "/cacerts", BOX_JAVA_STORE },
        { ENGINE_TRUST "/wgetrc", .text = "ca_certificate = " CONTAINER_TRUST "/ca-bundle.pem\n" },
        { ENGINE_TRUST "/apt.conf",
          .text = "Acquire::https::CaInfo \"" CONTAINER_TRUST "/ca-bundle.pem\";\n" },
    };
    mkdir(ENGINE_TRUST, 0755);
    for (size_t i = 0; i < COUNT(files); i++) {
        AUTO_BUF struct buf content = { 0 };
        AUTO_CLOSE int fd = open(files[i].path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
        int result = files[i].source ? file_read(AT_FDCWD, files[i].source, &content)
                                     : buf_add_text(&content, files[i].text);
        if (result < 0 || (result = fd_write_all(fd, content.data, content.len)) < 0)
            return fail(err, result, "cannot write %s: %m", files[i].path);
    }
    return 0;
}

/* An old gVisor cannot unmount what has spread to another namespace. BuildKit then deletes a
 * step's files through the mount that is left. */
static int keep_mounts_apart(struct error *err)
{
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
        return fail(err, -errno, "cannot give the container engine its own mounts: %m");
    return 0;
}

static void remove_interface(unsigned index)
{
    const struct {
        struct nlmsghdr header;
        struct ifinfomsg interface;
    } request = { { sizeof request, RTM_DELLINK, NLM_F_REQUEST }, { .ifi_index = (int)index } };
    AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    send(fd, &request, sizeof request, 0);
}

/* Under an old gVisor, dockerd does not recognize the bridges that an earlier dockerd left. */
static int remove_bridges(void)
{
    struct if_nameindex *interfaces = if_nameindex();
    for (const struct if_nameindex *at = interfaces; at && at->if_name; at++)
        if (text_equal(at->if_name, "docker0") || text_after(at->if_name, "br-"))
            remove_interface(at->if_index);
    if (interfaces)
        if_freenameindex(interfaces);
    return 0;
}

int engine_set_up(const struct platform *platform, struct error *err)
{
    static bool is_done;
    bool is_gvisor = platform->user_is_root;
    if (is_done)
        return is_gvisor ? remove_bridges() : 0;
    mkdir(ENGINE_FOLDER, 0755);
    TRY(link_programs(is_gvisor, err));
    TRY(write_trust_files(err));
    TRY(keep_mounts_apart(err));
    TRY(is_gvisor ? mount_gvisor_cgroups(err) : mount_kernel("cgroup2", CGROUPS, NULL, err));
    is_done = true;
    return 0;
}
