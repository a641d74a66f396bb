#include "box/init.h"

#include "box/command.h"
#include "box/disk_report.h"
#include "box/guest.h"
#include "box/jobs.h"
#include "box/listeners.h"
#include "box/names.h"
#include "box/system/system.h"
#include "box/trust/sha1.h"
#include "box/wasi.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/options.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/base/tree_walk.h"
#include "lib/confine/filter.h"
#include "lib/confine/identity.h"
#include "lib/link/network.h"
#include "lib/wire/large_message.h"

#include <limits.h>
#include <sys/stat.h>

#define NOBODY 65534

static unsigned checks_passed;

static int disown_folder(void *unused, int parent, const char *name)
{
    struct stat status;
    if (text_equal(name, "pts") || text_equal(name, "shm") ||
        fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISDIR(status.st_mode))
        return 0;
    return fchownat(parent, name, NOBODY, NOBODY, 0) < 0 ? last_errno() : TREE_ENTER;
}

/* gVisor's /dev is a folder in memory, with no size limit, that the box would own. It cannot be
 * mounted read-only, because an old gVisor then refuses `> /dev/null`. */
static int disown_dev(struct error *err)
{
    int result = tree_walk(AT_FDCWD, "/dev", &(struct tree_visitor){ disown_folder });
    return result < 0 ? fail(err, result, "cannot close /dev to new files: %m") : 0;
}

/* runsc can start init only as uid 0, which some agents refuse to run as. */
static int boot_under_gvisor(const struct platform *platform, struct error *err)
{
    TRY(loopback_add_address(err));
    TRY(disown_dev(err));
    TRY(system_start(platform, err));
    TRY(namespaces_enter(0, BOX_UID, err));
    TRY(capabilities_keep_in_reserve(platform->repairs_terminals ? TERMINAL_CAPABILITY : 0, err));
    return filter_load(&filter_guest, err);
}

static const struct platform platforms[] = {
    { "process" },
    { "gvisor", boot_under_gvisor, .lacks_line_kill = true, .user_is_root = true },
    { "old-gvisor", boot_under_gvisor, .repairs_terminals = true, .lacks_line_kill = true,
      .user_is_root = true },
    { "microvm", guest_boot, .ran_out = guest_ran_out },
    { "vm", guest_boot, .ran_out = guest_ran_out, .has_own_disk = true },
    { "wasmer", .translate = wasi_under_wasmer },
};

/* The store ends with a digest under its usual password, "changeit". keytool checks that, and so
 * does the installation of a JDK. */
static int end_java_store(int fd, const void *store, size_t len)
{
    static const char salt[] = "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite";
    AUTO_BUF struct buf salted = { 0 };
    buf_add(&salted, salt, sizeof salt - 1);
    TRY(buf_add(&salted, store, len));
    uint8_t digest[SHA1_SIZE];
    sha1((struct bytes){ (uint8_t *)salted.data, salted.len }, digest);
    return fd_write_all(fd, digest, sizeof digest);
}

static int write_files(struct reader *setup, struct error *err)
{
    for (uint32_t left = reader_u32(setup); left > 0 && !setup->failed; left--) {
        const char *path = reader_string(setup, PATH_MAX);
        size_t len;
        const void *content = reader_blob(setup, &len);
        AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
        if (fd < 0 || fd_write_all(fd, content, len) < 0 ||
            (text_equal(path, BOX_JAVA_STORE) && end_java_store(fd, content, len) < 0))
            return fail(err, -errno, "cannot write %s: %m", path);
    }
    return 0;
}

static int set_up(struct init *init, struct reader *setup, struct error *err)
{
    if (access(reader_string(setup, PATH_MAX), F_OK) < 0)
        checks_passed |= 1U << CHECK_HOST_FILE_UNSEEN;
    for (uint32_t left = reader_u32(setup); left > 0 && !setup->failed; left--)
        TRY(listen_for_service(init, reader_u16(setup), err));
    TRY(write_files(setup, err));
    if (reader_u8(setup))
        TRY(disk_report_start(init, err));
    AUTO_BUF struct buf boot_id = { 0 };
    AUTO_BUF struct buf ready = { 0 };
    file_read(AT_FDCWD, BOOT_ID_PATH, &boot_id);
    buf_put_u32(&ready, checks_passed);
    buf_put_string(&ready, boot_id.data);
    if (reader_finish(setup) < 0 || link_send(init->control, CONTROL_READY, &ready) < 0)
        return fail(err, -EBADMSG, "cannot read the box's set-up");
    return 0;
}

static void on_setup(void *init, struct reader *setup)
{
    struct error err = { .text = "the box's set-up did not arrive" };
    if (!setup || set_up(init, setup, &err) < 0)
        _exit(say_error(&err, EXIT_CORDON_FAILED));
}

static int on_setup_stream(void *init, struct stream **stream, struct reader *fields)
{
    return large_message_receive(take_ptr(stream), CONTROL_LARGE_MESSAGE_MAX, on_setup, init);
}

static const struct link_handler from_monitor[] = {
    { CONTROL_SETUP, IN_ANY_STATE, NULL, on_setup_stream },
    { CONTROL_PORTS, IN_ANY_STATE, names_on_ports },
    { CONTROL_STDIO, IN_ANY_STATE, NULL, jobs_on_stdio },
    { CONTROL_JOB, IN_ANY_STATE, NULL, jobs_on_job },
    { CONTROL_SIGNAL, IN_ANY_STATE, jobs_on_signal },
    { CONTROL_RESIZE, IN_ANY_STATE, jobs_on_resize },
    { CONTROL_PUBLISHED, IN_ANY_STATE, NULL, listeners_on_published },
    { CONTROL_MIRROR, IN_ANY_STATE, NULL, guest_on_mirror },
    { 0 },
};

static const struct link_handler from_gate[] = {
    { NETWORK_LOOPBACK, IN_ANY_STATE, NULL, listeners_on_loopback },
    { 0 },
};

static void on_monitor_gone(void *init, const struct error *why)
{
    _exit(EXIT_CORDON_FAILED);
}

static int open_links(struct init *init, struct error *err)
{
    const struct link_config control = {
        from_monitor, NULL, on_monitor_gone, init, CONTROL_STREAMS_MAX,
    };
    /* No handler for the gate's end: the monitor then stops the box, and reports the cause. */
    const struct link_config network = { from_gate, .max_streams = NETWORK_STREAMS_MAX,
                                         .leads = true };
    init->loop = event_base_new();
    if (!init->loop || fcntl(CONTROL_LINK_FD, F_SETFD, FD_CLOEXEC) < 0 ||
        fcntl(NETWORK_LINK_FD, F_SETFD, FD_CLOEXEC) < 0)
        return fail(err, -errno, "cannot take the box's links: %m");
    init->control = link_new(init->loop, CONTROL_LINK_FD, &control);
    init->network = link_new(init->loop, NETWORK_LINK_FD, &network);
    return init->control && init->network ? 0 : fail_memory(err);
}

static int boot(struct init *init, struct error *err)
{
    if (!init->platform)
        return fail(err, -EINVAL, "init does not know this tier");
    if (init->platform->boot)
        TRY(init->platform->boot(init->platform, err));
    TRY(memory_protect(err));
    command_prepare_inheritance();
    checks_passed = init_self_check();
    TRY(open_links(init, err));
    TRY(listeners_start(init, err));
    TRY(names_start(init, err));
    return jobs_start(init, err);
}

int init_main(const char *platform_name)
{
    static struct init init;
    for (size_t i = 0; i < COUNT(platforms); i++)
        if (text_equal(platforms[i].name, platform_name))
            init.platform = &platforms[i];
    struct error err;
    if (boot(&init, &err) < 0)
        return say_error(&err, EXIT_CORDON_FAILED);
    event_base_dispatch(init.loop);
    return EXIT_CORDON_FAILED;
}
