/* The process tier: namespaces, Landlock and a syscall filter, on the host's own kernel. */
#include "host/tiers/process/process.h"

#include "host/tiers/launcher.h"
#include "host/tiers/layer_guard.h"
#include "host/tiers/system.h"
#include "lib/base/file.h"
#include "lib/confine/filter.h"
#include "lib/confine/identity.h"
#include "lib/confine/landlock.h"
#include "lib/confine/mounts.h"
#include "lib/link/control.h"

#include <string.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/resource.h>

static int check(const struct state *state, const struct policy *policy, struct engine *engine,
                 struct error *err)
{
    TRY(landlock_abi(err));
    return 0;
}

/* Covers /proc/keys, which would list the keys in the user's own keyrings. */
static int hide_keys(int stage, struct error *err)
{
    AUTO_CLOSE int nothing = open_beneath(stage, "root/dev/null", O_PATH);
    if (faccessat(stage, "root/proc/keys", F_OK, 0) < 0)
        return 0;
    return mount_bind(nothing, stage, "root/proc/keys", MOUNT_ATTR_RDONLY, err);
}

int process_enter_root(int stage, struct error *err)
{
    TRY(mount_devices(stage, "root/dev", err));
    TRY(mount_proc(stage, "root/proc", err));
    TRY(hide_keys(stage, err));
    TRY(mount_make_read_only(stage, "root", err));
    return mounts_pivot(stage, "root", err);
}

static int set_up_network(const struct box *box, struct error *err)
{
    TRY(loopback_enable(err));
    /* Init listens on ports 53 and 443. */
    int result =
        file_write_existing(AT_FDCWD, "/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    if (result < 0 || sethostname(box->name, strlen(box->name)) < 0)
        return fail(err, -errno, "cannot set up the box's loopback: %m");
    return 0;
}

static int limit_processes(uint64_t pids, struct error *err)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NPROC, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max = MIN(pids, limit.rlim_max);
        if (setrlimit(RLIMIT_NPROC, &limit) == 0)
            return 0;
    }
    return fail(err, -errno, "cannot limit the number of processes: %m");
}

int process_restrict_files(const struct root_plan *plan, struct error *err)
{
    AUTO_FREE struct path_rule *rules = calloc(plan->count + 3, sizeof *rules);
    if (!rules)
        return fail_memory(err);
    size_t count = 0;
    rules[count++] = (struct path_rule){ "/", ACCESS_READ | ACCESS_EXECUTE };
    rules[count++] = (struct path_rule){ "/dev", ACCESS_WRITE | ACCESS_DEVICES };
    rules[count++] = (struct path_rule){ "/proc", ACCESS_WRITE };
    for (size_t i = 0; i < plan->count; i++)
        if (entry_is_writable(&plan->entries[i]) || plan->entries[i].kind == ENTRY_SCRATCH)
            rules[count++] = (struct path_rule){ plan->entries[i].target, ACCESS_WRITE };
    return landlock_restrict(rules, count, err);
}

/* The order matters: mounting needs the capabilities that are dropped next, and the filter forbids
 * the calls that the earlier steps make. */
static int confine(const struct launch *launch, int stage, struct error *err)
{
    TRY(process_enter_root(stage, err));
    TRY(set_up_network(launch->box, err));
    TRY(layer_guard_start(launch->plan, "", &filter_layers, err));
    TRY(limit_processes(launch->policy->limits.pids, err));
    TRY(capabilities_drop(err));
    TRY(process_restrict_files(launch->plan, err));
    return filter_load(&filter_box, err);
}

pid_t process_start(const struct launch *launch, const char *platform, struct error *err)
{
    char *const argv[] = { "cordon-init", "--as-init", (char *)platform, NULL };
    const struct launcher_steps steps = { BOX_UID, confine, BOX_INIT_PATH, argv };
    return launcher_start(launch, &steps, err);
}

/* Of /sys, the box sees only the processors, as it does in /proc/cpuinfo. */
static pid_t start(const struct launch *launch, struct error *err)
{
    TRY(system_add_path(launch->plan, "/sys/devices/system/cpu", err));
    return process_start(launch, "process", err);
}

const struct tier tier_process = { "process", NULL, true, check, start };
