/* The gvisor tier. runsc is pid 1 of the launcher's namespaces, and its whole file system is the
 * stage, which holds the box's root. So it sees no more of the host than the box does, and killing
 * it leaves nothing behind. */
#include "base/path.h"
#include "base/text.h"
#include "confine/filter.h"
#include "confine/identity.h"
#include "confine/mounts.h"
#include "link/control.h"
#include "tiers/launcher.h"
#include "tiers/runsc.h"

#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* The engine travels in the plan, so that an unused uid can reach it as it does any source. */
#define ENGINE_IN_ROOT "/run/cordon-engine"
#define SIDECARS "gvisor-bin"
#define OPEN_FILES 524288
#define CACHED_FILES_MAX 32768
#define MEMORY_FOR_EACH_CACHED_FILE 32768

static json_t *describe_mount(const char *target, const char *type, const char *source,
                              const char *option)
{
    return json_pack("{s:s, s:s, s:s, s:[s,s]}", "destination", target, "type", type, "source",
                     source, "options", option, "nosuid");
}

/* Whether the nearest entry above or at this one has a mount of its own in gVisor. */
static bool lies_in_own_mount(const struct root_plan *plan, size_t index)
{
    for (const struct root_entry *above = &plan->entries[index]; above-- > plan->entries;)
        if (path_within(plan->entries[index].target, above->target))
            return above->kind == ENTRY_SCRATCH || entry_is_writable(above);
    return false;
}

static bool has_layers(const struct root_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++)
        if (plan->entries[i].kind == ENTRY_LAYERED)
            return true;
    return false;
}

/* In exclusive mode gVisor trusts what it remembers of a file, which is faster. That is right only
 * if the box is the file's one writer, and a layer shows a folder that the user can write. */
static bool can_be_exclusive(const struct launch *launch)
{
    return runsc_has(launch->engine, RUNSC_IS_RIGHT_WHEN_EXCLUSIVE) && !has_layers(launch->plan);
}

/* Takes one read-only mount out of exclusive mode. A writable one must never get a hint: some
 * releases would then keep its writes in an overlay, which is lost at the end. */
static int hint_shared(json_t *hints, size_t index, const char *source)
{
    const char *const fields[][2] = { { "source", source },
                                      { "type", "bind" },
                                      { "share", "shared" } };
    for (size_t i = 0; i < COUNT(fields); i++) {
        AUTO_FREE char *key = text_format("dev.gvisor.spec.mount.m%zu.%s", index, fields[i][0]);
        TRY(json_object_set_new(hints, key, json_string(fields[i][1])));
    }
    return 0;
}

/* The root carries every mount beneath it, read-only. gVisor is told only of what differs from
 * that; it is the host's mounts that enforce each restriction. A layer is served as a part of the
 * workspace, so that the box can remove its folder. */
static int add_mount(json_t *mounts, json_t *hints, const struct launch *launch, size_t index)
{
    const struct root_plan *plan = launch->plan;
    const struct root_entry *entry = &plan->entries[index];
    if (entry->kind == ENTRY_SCRATCH)
        return json_array_append_new(mounts,
                                     describe_mount(entry->target, "tmpfs", "tmpfs", "mode=1777"));
    if (entry->source < 0 || entry->kind == ENTRY_LAYERED ||
        (entry->kind != ENTRY_WRITABLE && !lies_in_own_mount(plan, index)))
        return 0;
    AUTO_FREE char *source = text_format("/root%s", entry->target);
    if (entry->kind != ENTRY_WRITABLE && can_be_exclusive(launch))
        TRY(hint_shared(hints, index, source));
    json_t *mount = describe_mount(entry->target, "bind", source, "rbind");
    TRY(json_array_append_new(mounts, mount));
    /* The first write to a layer's file makes a new one. This option moves mappings over to it. */
    return has_layers(plan) ? json_array_append_new(json_object_get(mount, "options"),
                                                    json_string("overlayfs_stale_read"))
                            : 0;
}

static json_t *describe_limit(const char *name, uint64_t value)
{
    json_int_t limit = value > INT32_MAX ? INT32_MAX : (json_int_t)value;
    return json_pack("{s:s, s:I, s:I}", "type", name, "soft", limit, "hard", limit);
}

/* Init starts as gVisor's uid 0, sets up loopback, and then becomes an ordinary user by itself. */
static json_t *describe_init(const struct launch *launch)
{
    const struct engine *runsc = launch->engine;
    AUTO_JSON *held = json_pack("[s, s*]", "CAP_NET_ADMIN",
                                runsc_has(runsc, RUNSC_NEEDS_SETFCAP) ? "CAP_SETFCAP" : NULL);
    const char *platform = runsc_has(runsc, RUNSC_HAS_WHOLE_TERMINALS) ? "gvisor" : "old-gvisor";
    return json_pack("{s:[s,s,s], s:s, s:{s:i, s:i}, s:{s:O, s:O, s:O}, s:b, s:[o,o]}", "args",
                     BOX_INIT_PATH, "--as-init", platform, "cwd", "/", "user", "uid", 0, "gid", 0,
                     "capabilities", "bounding", held, "permitted", held, "effective", held,
                     "noNewPrivileges", true, "rlimits",
                     describe_limit("RLIMIT_NPROC", launch->policy->limits.pids),
                     describe_limit("RLIMIT_NOFILE", OPEN_FILES));
}

static json_t *describe_box(const struct launch *launch)
{
    AUTO_JSON *mounts = json_pack("[o]", describe_mount("/proc", "proc", "proc", "noexec"));
    AUTO_JSON *hints = json_object();
    for (size_t i = 0; i < launch->plan->count; i++)
        if (add_mount(mounts, hints, launch, i) < 0)
            return NULL;
    return json_pack("{s:s, s:s, s:{s:s, s:b}, s:o, s:O, s:O, s:{s:[]}}", "ociVersion", "1.0.2",
                     "hostname", launch->box->name, "root", "path", "/root", "readonly", true,
                     "process", describe_init(launch), "mounts", mounts, "annotations", hints,
                     "linux", "namespaces");
}

static int furnish_stage(const struct box *box, int stage, struct error *err)
{
    static const char *const folders[] = { "tmp", "root/proc", "root/sys" };
    /* For a runsc that is not statically linked. It must never load an image's libraries. */
    static const char *const links[][2] = {
        { "usr", "root/usr" },
        { "bin", "root/bin" },
        { "lib", "root/lib" },
        { "lib64", "root/lib64" },
    };
    for (size_t i = 0; i < COUNT(folders); i++)
        if (mkdirat(stage, folders[i], 0755) < 0)
            return fail(err, -errno, "cannot make /%s for runsc: %m", folders[i]);
    for (size_t i = 0; i < COUNT(links) && !box->image[0]; i++)
        if (symlinkat(links[i][1], stage, links[i][0]) < 0)
            return fail(err, -errno, "cannot make /%s for runsc: %m", links[i][0]);
    TRY(mount_devices(stage, "dev", err));
    return mount_proc(stage, "proc", err);
}

/* An old runsc asks for a link's extended attributes in a way that fails, so `ls -l` reports EBADF.
 * It can neither set nor list them on the host, and this makes it say that it cannot get them. The
 * filter is no defence, so unlike a recipe it lets the calls of other architectures pass. */
static int refuse_attributes(struct error *err)
{
    static struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fgetxattr, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EOPNOTSUPP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return filter_load(&(struct sock_fprog){ COUNT(steps), steps }, err);
}

static int confine(const struct launch *launch, int stage, struct error *err)
{
    AUTO_JSON *bundle = describe_box(launch);
    if (!bundle)
        return fail(err, -EINVAL, "gVisor cannot be given a path that is not valid UTF-8");
    TRY(json_write_file(stage, "config.json", bundle, SURVIVES_KILL, err));
    TRY(furnish_stage(launch->box, stage, err));
    TRY(mount_seal(stage, "root", err));
    TRY(mounts_pivot(stage, ".", err));
    return runsc_has(launch->engine, RUNSC_READS_LINK_ATTRIBUTES) ? 0 : refuse_attributes(err);
}

/* Releases from 20260831 on are several programs, which runsc looks for beside its own file. */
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

/* gVisor holds up to three host descriptors for each file that it remembers. Its default, 1,000
 * files for each mount, is too few to search a repository and too many under a low limit. So the
 * cache gets half of the descriptors, and a small share of a limit on memory. */
static unsigned files_to_cache(const struct policy *policy)
{
    struct rlimit descriptors = { 0 };
    getrlimit(RLIMIT_NOFILE, &descriptors);
    uint64_t count = MIN(descriptors.rlim_max / 6, CACHED_FILES_MAX);
    return (unsigned)MIN(count, policy->limits.memory / MEMORY_FOR_EACH_CACHED_FILE);
}

static pid_t start(const struct launch *launch, struct error *err)
{
    AUTO_CLOSE int engine = open(launch->engine->path, O_PATH | O_CLOEXEC);
    if (engine < 0)
        return fail(err, -errno, "cannot open %s: %m", launch->engine->path);
    TRY(root_plan_mount(launch->plan, ENTRY_SYSTEM, ENGINE_IN_ROOT, engine, err));
    TRY(add_sidecars(launch, err));
    char cache[32];
    snprintf(cache, sizeof cache, "--dcache=%u", files_to_cache(launch->policy));
    char *const argv[] = {
        "runsc",
        "--root=/state",
        "--network=none",
        "--host-uds=none",
        "--host-fifo=none",
        "--ignore-cgroups",
        "--overlay2=none",
        "--file-access=shared", /* the root shows the host's /usr and `read` paths */
        can_be_exclusive(launch) ? "--file-access-mounts=exclusive" : "--file-access-mounts=shared",
        cache,
        "run",
        "--bundle=/",
        "--pass-fd=3:3",
        "--pass-fd=4:4",
        (char *)launch->box->id,
        NULL,
    };
    static char *const envp[] = { NULL };
    const struct launcher_steps steps = { 0, confine, "/root" ENGINE_IN_ROOT, argv, envp };
    return launcher_start(launch, &steps, err);
}

const struct tier tier_gvisor = { "gvisor", "runsc", false, runsc_find, start };
