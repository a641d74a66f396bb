#include "host/tiers/vm/qemu.h"

#include "host/tiers/launcher.h"
#include "host/tiers/process/process.h"
#include "host/tiers/processors.h"
#include "host/tiers/tool.h"
#include "host/tiers/vm/guest_plan.h"
#include "host/tiers/vm/kernel.h"
#include "lib/base/fd.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/confine/filter.h"
#include "lib/confine/identity.h"
#include "lib/confine/landlock.h"
#include "lib/confine/mounts.h"
#include "lib/link/control.h"

#include <linux/kvm.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>

#define KVM "/dev/kvm"
#define OWN_KVM "kvm"
#define KVM_IN_PLAN QEMU_FILES "/kvm"
#define MODULES_MAX 16
#define PROCESSORS_USUAL_MAX 16
#define PROCESSORS_MAX 255
#define DEFAULT_MEMORY (4096 * (uint64_t)MIB)
#define DEFAULT_EMULATED_MEMORY (2048 * (uint64_t)MIB)
/* The memory that the guest's kernel uses, and the least in which it can unpack itself. */
#define KERNEL_MEMORY (64 * MIB)
#define MEMORY_MIN (128 * MIB)

struct boot {
    const struct machine *machine;
    struct buf *initramfs;
    int input;
};

int qemu_check(const struct state *state, const struct policy *policy, struct engine *engine,
               struct error *err)
{
    static const struct engine_kind qemu = {
        "qemu",
        { "/usr/bin/qemu-system-x86_64", "/usr/local/bin/qemu-system-x86_64" },
        "qemu-system-x86",
        "QEMU emulator version ",
    };
#ifndef __x86_64__
    return fail(err, -ENOTSUP, "the VM tiers need an x86-64 machine; use --tier gvisor");
#endif
    struct engine kernel;
    TRY(engine_find(state, policy, &qemu, engine, err));
    TRY(kernel_find(policy, &kernel, err));
    size_t len = strcspn(engine->version, " ");
    snprintf(engine->version + len, sizeof engine->version - len, " with Linux %.40s",
             kernel.version);
    return 0;
}

/* Some hosts (PVM) have /dev/kvm but no VT-x or AMD-V, and boot only specially built kernels. */
static bool has_hardware_virtualisation(void)
{
    AUTO_BUF struct buf processors = { 0 };
    file_read(AT_FDCWD, "/proc/cpuinfo", &processors);
    return strstr(buf_text(&processors), " vmx") || strstr(buf_text(&processors), " svm");
}

int qemu_try_kvm(struct error *err)
{
    AUTO_CLOSE int kvm = open(KVM, O_RDWR | O_CLOEXEC);
    if (kvm < 0 || ioctl(kvm, KVM_GET_API_VERSION, 0) < 0)
        return fail(err, -errno,
                    "cannot use " KVM ": %m. Turn virtualisation on and join the group that owns "
                    "it (usually kvm); or give --emulate, which is slow and no security boundary");
    if (!has_hardware_virtualisation())
        return fail(err, -ENOTSUP,
                    "cannot use " KVM
                    ": this processor offers neither VT-x nor AMD-V. Turn (nested) virtualisation "
                    "on; or give --emulate, which is slow and no security boundary");
    return 0;
}

int qemu_prepare(const struct box_setup *setup, struct error *err)
{
    if (!setup->box->emulates)
        return qemu_try_kvm(err);
    say("--emulate: QEMU's emulator is no security boundary; what holds this box is the "
        "process tier's confinement around it");
    return 0;
}

/* An emulated kernel hangs if it has to measure the processor's frequency itself. */
static uint64_t processor_khz(void)
{
    uint64_t ticks[2] = { 0 }, times[2] = { 0 };
#ifdef __x86_64__
    for (size_t i = 0; i < 2; i++) {
        usleep(i ? 10000 : 0);
        /* Retry if the process was interrupted between reading the ticks and the clock. */
        for (uint64_t tries = 0, gap = UINT64_MAX; gap > 10000 && tries < 1000; tries++) {
            struct timespec now;
            ticks[i] = __builtin_ia32_rdtsc();
            clock_gettime(CLOCK_MONOTONIC, &now);
            gap = __builtin_ia32_rdtsc() - ticks[i];
            times[i] = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
        }
    }
#endif
    return (ticks[1] - ticks[0]) * 1000000 / MAX(times[1] - times[0], 1);
}

static uint64_t memory_size(const struct launch *launch)
{
    uint64_t limit = launch->policy->limits.memory;
    uint64_t host = physical_memory();
    if (limit != UNLIMITED)
        return MAX(MIN(limit, host) + KERNEL_MEMORY, MEMORY_MIN);
    return MIN(host / 2, launch->box->emulates ? DEFAULT_EMULATED_MEMORY : DEFAULT_MEMORY);
}

/* QEMU puts the initramfs at the end of memory, and its loader then moves the initramfs clear of
 * the firmware's data there. The loader does not if memory ends at exactly 2G, the highest address
 * that a kernel asks for. On Debian 13, the guest then hangs. */
static uint64_t bootable_megabytes(uint64_t size)
{
    return size / MIB == 2048 ? 2046 : size / MIB;
}

static void add_words(struct strlist *argv, const char *words)
{
    for (size_t len; *words; words += len + (words[len] == ' ')) {
        len = strcspn(words, " ");
        strlist_addf(argv, "%.*s", (int)len, words);
    }
}

static void describe_machine(const struct launch *launch, const struct machine *machine,
                             struct strlist *argv)
{
    bool emulates = launch->box->emulates;
    char clock[64] = "";
    if (emulates)
        snprintf(clock, sizeof clock, "tsc_early_khz=%ju tsc=reliable no_timer_check ",
                 (uintmax_t)processor_khz());
    strlist_add(argv, launch->engine->path);
    add_words(argv, "-nodefaults -no-user-config -display none -no-reboot -serial stdio -sandbox "
                    "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny "
                    "-M microvm,acpi=on,rtc=on,memory-backend=memory "
                    "-global virtio-mmio.force-legacy=false -device virtio-serial-device "
                    "-chardev socket,id=control,fd=3 -device virtserialport,chardev=control,nr=1 "
                    "-chardev socket,id=network,fd=4 -device virtserialport,chardev=network,nr=2 "
                    "-kernel " QEMU_FILES "/kernel -initrd " QEMU_FILES "/initramfs -append");
    strlist_addf(
        argv,
        "console=ttyS0 cryptomgr.notests quiet loglevel=2 panic=-1 reboot=t %s-- --as-init %s",
        clock, machine->platform);
    add_words(argv, emulates ? "-accel tcg -cpu max,la57=off -smp" : "-accel kvm -cpu host -smp");
    long usual = emulates ? 1 : MIN(sysconf(_SC_NPROCESSORS_ONLN), PROCESSORS_USUAL_MAX);
    strlist_addf(argv, "%ld", MIN(processors_count(launch->policy), PROCESSORS_MAX) ?: usual);
    strlist_add(argv, "-object");
    strlist_addf(argv, "memory-backend-memfd,id=memory,share=on,size=%juM",
                 (uintmax_t)bootable_megabytes(memory_size(launch)));
    strlist_add_all(argv, machine->devices);
}

/* The plan's mount of the KVM device is nodev, so the device is mounted again at /dev/kvm. A mount
 * on top of the plan's would vanish when add_kvm's node is unlinked. */
static int mount_kvm(const struct root_plan *plan, int stage, struct error *err)
{
    for (size_t i = 0; i < plan->count; i++)
        if (text_equal(plan->entries[i].target, KVM_IN_PLAN))
            return mount_bind(plan->entries[i].source, stage, "root" KVM, MOUNT_ATTR_RDONLY, err);
    return 0;
}

/* Root's box runs as an unused uid, which cannot open /dev/kvm, so it gets its own device node. */
static int add_kvm(const struct box *box, struct root_plan *plan, struct error *err)
{
    struct stat status;
    unlinkat(box->fd, OWN_KVM, 0);
    if (geteuid() == 0 &&
        (stat(KVM, &status) < 0 || mknodat(box->fd, OWN_KVM, S_IFCHR | 0600, status.st_rdev) < 0 ||
         fchownat(box->fd, OWN_KVM, box->uid, box->uid, 0) < 0))
        return fail(err, -errno, "cannot give the box " KVM ": %m; run as an ordinary user");
    AUTO_CLOSE int kvm = openat(box->fd, geteuid() == 0 ? OWN_KVM : KVM, O_PATH | O_CLOEXEC);
    if (kvm < 0)
        return fail(err, -errno, "cannot open " KVM ": %m");
    return root_plan_mount(plan, ENTRY_SYSTEM, KVM_IN_PLAN, kvm, err);
}

/* QEMU itself can open none of the box's files, although virtiofsd serves them from this root. */
static int restrict_files(const struct launch *launch, struct error *err)
{
    const unsigned run = ACCESS_READ | ACCESS_EXECUTE, use = ACCESS_READ | ACCESS_WRITE;
    const struct path_rule rules[] = {
        { launch->engine->path, run },
        { "/usr", run },
        { "/lib", run },
        { "/lib64", run },
        { "/etc", ACCESS_READ },
        { "/proc", ACCESS_READ },
        { "/dev", use | ACCESS_DEVICES },
        { QEMU_FILES, use },
    };
    return landlock_restrict(rules, COUNT(rules), err);
}

static int confine(const struct launch *launch, int stage, struct error *err)
{
    struct boot *boot = launch->context;
    AUTO_CLOSE int initramfs =
        create_beneath(stage, "root" QEMU_FILES "/initramfs", O_WRONLY | O_EXCL, 0400);
    if (initramfs < 0 || fd_write_all(initramfs, boot->initramfs->data, boot->initramfs->len) < 0)
        return fail(err, -errno, "cannot write the initramfs: %m");
    close_fd(&initramfs);
    TRY(mount_kvm(launch->plan, stage, err));
    TRY(process_enter_root(stage, err));
    if (boot->machine->start_helper)
        TRY(boot->input = boot->machine->start_helper(launch, boot->machine->context, err));
    TRY(capabilities_drop(err));
    TRY(restrict_files(launch, err));
    return filter_load(&filter_box, err);
}

static int gather_files(const struct launch *launch, struct boot *boot, struct error *err)
{
    static const char *const for_containers[] = {
        "kernel/net/llc/llc.ko",
        "kernel/net/802/stp.ko",
        "kernel/net/bridge/bridge.ko",
        "kernel/drivers/net/veth.ko",
    };
    const char *modules[MODULES_MAX] = {
        "kernel/drivers/virtio/virtio_ring.ko",
        "kernel/drivers/virtio/virtio.ko",
        "kernel/drivers/virtio/virtio_mmio.ko",
        "kernel/drivers/char/virtio_console.ko",
    };
    size_t count = 4;
    for (size_t i = 0; boot->machine->modules[i]; i++)
        modules[count++] = boot->machine->modules[i];
    if (launch->policy->system.sudo)
        modules[count++] = "kernel/fs/overlayfs/overlay.ko";
    for (size_t i = 0; launch->policy->system.containers && i < COUNT(for_containers); i++)
        modules[count++] = for_containers[i];
    struct engine kernel;
    TRY(kernel_find(launch->policy, &kernel, err));
    AUTO_BUF struct buf mounts = { 0 };
    guest_plan_mounts(launch, boot->machine->has_system_disk, &mounts);
    TRY(kernel_make_initramfs(&kernel, modules, &mounts, boot->initramfs, err));
    struct root_plan *plan = boot->machine->plan;
    AUTO_CLOSE int image = open(kernel.path, O_PATH | O_CLOEXEC);
    if (image < 0)
        return fail(err, -errno, "cannot open %s: %m", kernel.path);
    TRY(root_plan_mount(plan, ENTRY_LENT, QEMU_FILES "/kernel", image, err));
    if (!launch->box->emulates)
        TRY(add_kvm(launch->box, plan, err));
    return tool_describe(launch->engine->path, plan, err);
}

pid_t qemu_start(const struct launch *launch, const struct machine *machine, struct error *err)
{
    AUTO_BUF struct buf initramfs = { .limit = 64 * MIB };
    struct boot boot = { machine, &initramfs, -1 };
    root_plan_sort(launch->plan);
    TRY(gather_files(launch, &boot, err));
    AUTO_STRLIST struct strlist argv = { 0 };
    describe_machine(launch, machine, &argv);
    if (argv.failed)
        return fail_memory(err);
    struct launch engine = *launch;
    engine.plan = machine->plan;
    engine.context = &boot;
    const struct launcher_steps steps = {
        BOX_UID, confine, launch->engine->path, argv.items, NULL, &boot.input,
    };
    pid_t pid = launcher_start(&engine, &steps, err);
    unlinkat(launch->box->fd, OWN_KVM, 0);
    return pid;
}
