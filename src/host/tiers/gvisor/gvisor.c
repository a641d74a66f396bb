/* The gvisor tier. runsc is pid 1 of the launcher's namespaces. Its whole file system is the stage,
 * the temporary folder that holds the box's root. So runsc sees no more of the host than the box
 * does, and killing runsc leaves nothing behind. */
#include "host/tiers/gvisor/runsc.h"
#include "host/tiers/launcher.h"
#include "host/tiers/layer_guard.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/confine/filter.h"
#include "lib/confine/mounts.h"
#include "lib/link/system.h"

#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* runsc is mounted by the plan, so that root's box, with its unused uid, can reach it. */
#define ENGINE_IN_ROOT "/run/cordon-engine"
#define SIDECARS "gvisor-bin"
#define OPEN_FILES 524288
#define HOST_OPEN_FILES_MIN 1024
#define CACHED_FILES_MAX 32768
#define MEMORY_FOR_EACH_CACHED_FILE 32768

static json_t *describe_mount(const char *target, const char *type, const char *source,
                              const char *option)
{
    return json_pack("{s:s, s:s, s:s, s:[s,s]}", "destination", target, "type", type, "source",
                     source, "options", option, "nosuid");
}

static json_t *describe_scratch(const struct root_entry *entry)
{
    AUTO_JSON *mount = describe_mount(entry->target, "tmpfs", "tmpfs", "mode=1777");
    json_t *size = json_sprintf("size=%ju", (uintmax_t)entry_size(entry));
    return json_array_append_new(json_object_get(mount, "options"), size) < 0 ? NULL
                                                                              : take_ptr(&mount);
}

/* True if the nearest entry at or above entry INDEX has a mount of its own in gVisor. */
static bool is_under_own_mount(const struct root_plan *plan, size_t index)
{
    for (const struct root_entry *above = &plan->entries[index]; above-- > plan->entries;)
        if (path_within(plan->entries[index].target, above->target))
            return above->kind == ENTRY_SCRATCH || entry_is_writable(above);
    return false;
}

/* gVisor sees the root, with every mount beneath it, as read-only, so only the exceptions are
 * listed. The host's mounts enforce each restriction. A layer is not listed: it is served as a part
 * of the workspace, so that the box can remove the layer's folder. */
static int add_mount(json_t *mounts, const struct root_plan *plan, size_t index)
{
    const struct root_entry *entry = &plan->entries[index];
    if (entry->kind == ENTRY_SCRATCH)
        return json_array_append_new(mounts, describe_scratch(entry));
    if (entry->source < 0 || entry->kind == ENTRY_LAYERED ||
        (entry->kind != ENTRY_WRITABLE && !is_under_own_mount(plan, index)))
        return 0;
    AUTO_FREE char *source = text_format("/root%s", entry->target);
    json_t *mount = describe_mount(entry->target, "bind", source, "rbind");
    TRY(json_array_append_new(mounts, mount));
    /* An overlay copies a file at its first write. This option moves mappings to the copy. */
    return root_plan_has(plan, ENTRY_LAYERED)
               ? json_array_append_new(json_object_get(mount, "options"),
                                       json_string("overlayfs_stale_read"))
               : 0;
}

static json_t *describe_limit(const char *name, uint64_t value)
{
    json_int_t limit = (json_int_t)MIN(value, INT32_MAX);
    return json_pack("{s:s, s:I, s:I}", "type", name, "soft", limit, "hard", limit);
}

/* These are over gVisor's own kernel. The host gives runsc none of them. */
static json_t *describe_root_capabilities(const struct policy *policy)
{
    static const char *const names[] = {
        "AUDIT_WRITE", "CHOWN",  "DAC_OVERRIDE", "DAC_READ_SEARCH",  "FOWNER",     "FSETID",
        "KILL",        "MKNOD",  "NET_ADMIN",    "NET_BIND_SERVICE", "SETFCAP",    "SETGID",
        "SETPCAP",     "SETUID", "SYS_ADMIN",    "SYS_CHROOT",       "SYS_PTRACE", "SYS_RESOURCE",
    };
    /* A container may ask for any capability. */
    static const char *const others[] = {
        "AUDIT_CONTROL",
        "AUDIT_READ",
        "BLOCK_SUSPEND",
        "BPF",
        "CHECKPOINT_RESTORE",
        "IPC_LOCK",
        "IPC_OWNER",
        "LEASE",
        "LINUX_IMMUTABLE",
        "MAC_ADMIN",
        "MAC_OVERRIDE",
        "NET_BROADCAST",
        "PERFMON",
        "SYSLOG",
        "SYS_BOOT",
        "SYS_MODULE",
        "SYS_NICE",
        "SYS_PACCT",
        "SYS_RAWIO",
        "SYS_TIME",
        "SYS_TTY_CONFIG",
        "WAKE_ALARM",
    };
    json_t *capabilities = json_array();
    for (size_t i = 0; policy->system.containers && i < COUNT(others); i++)
        json_array_append_new(capabilities, json_sprintf("CAP_%s", others[i]));
    for (size_t i = 0; i < COUNT(names); i++)
        json_array_append_new(capabilities, json_sprintf("CAP_%s", names[i]));
    return capabilities;
}

/* Init starts as gVisor's uid 0, sets up loopback and /dev, and then drops to an ordinary uid. */
static json_t *describe_init(const struct launch *launch)
{
    const struct engine *runsc = launch->engine;
    AUTO_JSON *capabilities =
        launch->policy->system.sudo
            ? describe_root_capabilities(launch->policy)
            : json_pack("[s, s, s*]", "CAP_NET_ADMIN", "CAP_CHOWN",
                        runsc_has(runsc, RUNSC_NEEDS_SETFCAP) ? "CAP_SETFCAP" : NULL);
    const char *platform = runsc_has(runsc, RUNSC_HAS_FULL_TERMINALS) ? "gvisor" : "old-gvisor";
    return json_pack("{s:[s,s,s], s:s, s:{s:i, s:i}, s:{s:O, s:O, s:O}, s:b, s:[o,o]}", "args",
                     BOX_INIT_PATH, "--as-init", platform, "cwd", "/", "user", "uid", 0, "gid", 0,
                     "capabilities", "bounding", capabilities, "permitted", capabilities,
                     "effective", capabilities, "noNewPrivileges", true, "rlimits",
                     describe_limit("RLIMIT_NPROC", launch->policy->limits.pids),
                     describe_limit("RLIMIT_NOFILE", OPEN_FILES));
}

static json_t *describe_box(const struct launch *launch)
{
    AUTO_JSON *mounts = json_pack("[o]", describe_mount("/proc", "proc", "proc", "noexec"));
    for (size_t i = 0; i < launch->plan->count; i++)
        if (add_mount(mounts, launch->plan, i) < 0)
            return NULL;
    return json_pack("{s:s, s:s, s:{s:s, s:b}, s:o, s:O, s:{s:[]}}", "ociVersion", "1.0.2",
                     "hostname", launch->box->name, "root", "path", "/root", "readonly", true,
                     "process", describe_init(launch), "mounts", mounts, "linux", "namespaces");
}

static int populate_stage(const struct launch *launch, int stage, struct error *err)
{
    static const char *const folders[] = { "tmp", "root/proc", "root/sys" };
    /* For a dynamically linked runsc. Not made for an image or a set-up, whose libraries runsc must
     * not load. */
    static const char *const links[] = { "usr", "bin", "lib", "lib64" };
    for (size_t i = 0; i < COUNT(folders); i++)
        if (mkdirat(stage, folders[i], 0755) < 0)
            return fail(err, -errno, "cannot make /%s for runsc: %m", folders[i]);
    for (size_t i = 0; i < COUNT(links) && !launch->box->image[0] && !launch->box->setup[0]; i++) {
        char target[64];
        snprintf(target, sizeof target, "root%s/%s", launch->policy->system.sudo ? SYSTEM_BASE : "",
                 links[i]);
        if (symlinkat(target, stage, links[i]) < 0)
            return fail(err, -errno, "cannot make /%s for runsc: %m", links[i]);
    }
    TRY(mount_devices(stage, "dev", err));
    return mount_proc(stage, "proc", err);
}

static int work_around_runsc_bugs(const struct launch *launch, struct error *err)
{
    bool may_listen = !root_plan_has(launch->plan, ENTRY_LAYERED) && layer_guard_is_possible();
    if (!runsc_has(launch->engine, RUNSC_READS_LINK_ATTRIBUTES))
        TRY(filter_load(&filter_runsc_attributes, err));
    TRY(launch->policy->system.sudo ? filter_load(&filter_runsc_owner, err) : 0);
    TRY(layer_guard_start(launch->plan, "/root", &filter_runsc_layers, err));
    return may_listen ? 0 : filter_load(&filter_runsc_no_listener, err);
}

static int confine(const struct launch *launch, int stage, struct error *err)
{
    AUTO_JSON *bundle = describe_box(launch);
    if (!bundle)
        return fail(err, -EINVAL, "gVisor cannot be given a path that is not valid UTF-8");
    TRY(json_write_file(stage, "config.json", bundle, SURVIVES_KILL, err));
    TRY(populate_stage(launch, stage, err));
    TRY(mount_make_read_only(stage, "root", err));
    TRY(mounts_pivot(stage, ".", err));
    return work_around_runsc_bugs(launch, err);
}

/* From release 20260831 on, runsc needs helper programs, which it looks for beside itself. */
static int add_sidecars(const struct launch *launch, struct error *err)
{
    AUTO_FREE char *real = realpath(launch->engine->path, NULL);
    AUTO_FREE char *folder = real ? path_parent(real) : NULL;
    AUTO_FREE char *path = folder ? path_join(folder, SIDECARS) : NULL;
    if (!path)
        return fail(err, -errno, "cannot find the folder of %s: %m", launch->engine->path);
    AUTO_CLOSE int sidecars = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return sidecars < 0
               ? 0
               : root_plan_mount(launch->plan, ENTRY_SYSTEM, "/run/" SIDECARS, sidecars, err);
}

static uint64_t host_open_files(void)
{
    struct rlimit descriptors = { 0 };
    getrlimit(RLIMIT_NOFILE, &descriptors);
    return descriptors.rlim_max;
}

/* With fewer descriptors runsc fails to start, with no hint of why, or fails in a deep folder. */
static int check(const struct state *state, const struct policy *policy, struct engine *engine,
                 struct error *err)
{
    TRY(runsc_find(state, policy, engine, err));
    if (host_open_files() < HOST_OPEN_FILES_MIN)
        return fail(err, -ENOTSUP,
                    "gVisor needs %d open files, and your limit (`ulimit -n`) is %ju; "
                    "raise it, or use --tier process",
                    HOST_OPEN_FILES_MIN, (uintmax_t)host_open_files());
    return 0;
}

/* gVisor holds up to three host descriptors for each cached file. Its default, 1,000 files for each
 * mount, is too few to search a repository and too many under a low limit. So the cache gets half
 * of the descriptors, and a small share of the memory limit. */
static unsigned files_to_cache(const struct policy *policy)
{
    uint64_t count = MIN(host_open_files() / 6, CACHED_FILES_MAX);
    return (unsigned)MIN(count, policy->limits.memory / MEMORY_FOR_EACH_CACHED_FILE);
}

static pid_t start(const struct launch *launch, struct error *err)
{
    AUTO_CLOSE int engine = open(launch->engine->path, O_PATH | O_CLOEXEC);
    if (engine < 0)
        return fail(err, -errno, "cannot open %s: %m", launch->engine->path);
    TRY(root_plan_mount(launch->plan, ENTRY_SYSTEM, ENGINE_IN_ROOT, engine, err));
    TRY(add_sidecars(launch, err));
    /* gVisor accepts a hardware watchpoint, and never fires it. */
    TRY(root_plan_make(launch->plan, ENTRY_FILE, "/etc/gdb/gdbinit",
                       "set can-use-hw-watchpoints 0\n", err));
    char cache[32];
    snprintf(cache, sizeof cache, "--dcache=%u", files_to_cache(launch->policy));
    /* Every release has bugs in the faster `exclusive` mode, where gVisor trusts its cache. All
     * truncate a file that the host has made longer. Releases before 20250820 corrupt a file that
     * has two names, and later releases lose track of a name after `ln -f`. */
    char *const argv[] = {
        "runsc",
        "--root=/state",
        "--network=none",
        "--host-uds=none",
        "--host-fifo=none",
        "--ignore-cgroups",
        "--overlay2=none",
        "--file-access=shared",
        "--file-access-mounts=shared",
        cache,
        "run",
        "--bundle=/",
        "--pass-fd=3:3",
        "--pass-fd=4:4",
        (char *)launch->box->id,
        NULL,
    };
    const struct launcher_steps steps = { 0, confine, "/root" ENGINE_IN_ROOT, argv };
    return launcher_start(launch, &steps, err);
}

const struct tier tier_gvisor = { "gvisor", "runsc", false, check, start };
