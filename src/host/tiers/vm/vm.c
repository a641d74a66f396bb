/* The vm tier: the box has its own kernel, and shares no folder with the host. One disk holds the
 * system. Another holds a copy of the box's files, and the host discards that disk unread. The
 * box's changes come back over the control link, and cordon-mirror writes them. */
#include "host/tiers/tool.h"
#include "host/tiers/vm/disk.h"
#include "host/tiers/vm/guest_plan.h"
#include "host/tiers/vm/qemu.h"
#include "lib/base/copy.h"
#include "lib/base/spawn.h"
#include "lib/link/mirror.h"

#include <linux/capability.h>
#include <sys/param.h>

#define FREE_SPACE_MAX (256 * (uint64_t)KIB * MIB)

static int check(const struct state *state, const struct policy *policy, struct engine *engine,
                 struct error *err)
{
    struct engine mke2fs;
    TRY(qemu_check(state, policy, engine, err));
    return engine_find(state, policy, &engine_mke2fs, &mke2fs, err);
}

static int prepare(const struct box_setup *setup, struct error *err)
{
    TRY(qemu_prepare(setup, err));
    return disk_of_system(setup, setup->engine->prepared, sizeof setup->engine->prepared, err);
}

/* The disk is larger than the disk limit, so that the monitor stops the box, as on other tiers. */
static int make_own_disk(const struct launch *launch, struct error *err)
{
    const struct box *box = launch->box;
    uint64_t spare = 2 * MIN(launch->policy->limits.disk, FREE_SPACE_MAX / 2);
    const char *activity = "copying the box's files";
    const struct disk disk = {
        launch->state, launch->policy, box->fd, OWN_DISK, box->uid, spare, activity,
    };
    AUTO(root_plan_free) struct root_plan plan = { 0 };
    TRY(guest_plan_files(launch->plan, false, &plan, err));
    return disk_make(&disk, &plan, err);
}

static int add_disk(int folder, const char *name, enum entry_kind kind, const char *target,
                    struct root_plan *plan, struct error *err)
{
    AUTO_CLOSE int disk = open_beneath(folder, name, O_PATH);
    if (disk < 0)
        return fail(err, disk, "cannot open the disk %s: %m; try again", name);
    return root_plan_mount(plan, kind, target, disk, err);
}

static pid_t start_machine(const struct launch *launch, struct error *err)
{
    static const char *const modules[] = { "kernel/drivers/block/virtio_blk.ko", NULL };
    static char *const devices[] = {
        "-drive",
        "id=system,if=none,format=raw,readonly=on,file.locking=off,file=" QEMU_FILES "/system",
        "-device",
        "virtio-blk-device,drive=system",
        "-drive",
        "id=own,if=none,format=raw,cache=unsafe,discard=unmap,file=" QEMU_FILES "/own",
        "-device",
        "virtio-blk-device,drive=own",
        NULL,
    };
    AUTO(root_plan_free) struct root_plan plan = { 0 };
    TRY(add_disk(launch->state->fd, launch->engine->prepared, ENTRY_SYSTEM, QEMU_FILES "/system",
                 &plan, err));
    TRY(add_disk(launch->box->fd, OWN_DISK, ENTRY_WRITABLE, QEMU_FILES "/own", &plan, err));
    return qemu_start(launch, &(struct machine){ "vm", modules, devices, true, &plan }, err);
}

/* The disk is unlinked once it is mounted for QEMU, so its space is freed when QEMU exits. */
static pid_t start(const struct launch *launch, struct error *err)
{
    TRY(make_own_disk(launch, err));
    pid_t pid = start_machine(launch, err);
    unlinkat(launch->box->fd, OWN_DISK, 0);
    return pid;
}

/* mke2fs read the layer through a volatile overlay, which leaves a marker that forbids reuse. */
static int reset_layer_work_folder(const struct box *box, int layer, struct error *err)
{
    if (tree_remove(layer, "work") < 0 || mkdirat(layer, "work", 0700) < 0 ||
        chown_if_root(layer, "work", box->uid) < 0)
        return fail(err, -errno, "cannot prepare a layer of box %s: %m", box->name);
    return 0;
}

/* Each writable folder gets a separate mount, numbered in the same order as in the guest. */
static pid_t start_mirror(const struct launch *launch, int socket, struct error *err)
{
    AUTO(root_plan_free) struct root_plan plan = { 0 };
    for (size_t i = 0; i < launch->plan->count; i++) {
        struct root_entry entry = launch->plan->entries[i];
        char target[32];
        snprintf(entry.target = target, sizeof target, MIRROR_ROOT_PATH, (uintmax_t)plan.count);
        if (entry.kind == ENTRY_LAYERED)
            TRY(reset_layer_work_folder(launch->box, entry.layer, err));
        if (entry_is_writable(&entry))
            TRY(root_plan_add(&plan, &entry, err));
    }
    AUTO_FREE char *program = installed_path("cordon-mirror", err);
    if (!program)
        return error_code(err->code);
    char *const argv[] = { program, NULL };
    const struct tool tool = { launch->box->uid, &plan, argv, 1U << CAP_DAC_OVERRIDE,
                               .filter = &filter_mirror };
    return tool_start(&tool, socket, launch->diagnostics, err);
}

const struct tier tier_vm = {
    "vm", "qemu", false, check, start, prepare, start_mirror, .is_machine = true,
};
