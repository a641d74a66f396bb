#include "lib/confine/self.h"

#include "lib/base/path.h"
#include "lib/confine/identity.h"

#include <linux/capability.h>
#include <linux/securebits.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A change of identity clears the parent-death signal. */
static int change_identity(const struct confinement *how, struct error *err)
{
    int death_signal = 0;
    prctl(PR_GET_PDEATHSIG, &death_signal);
    pid_t parent = getppid();
    if (geteuid() == 0)
        TRY(identity_assume(how->uid, err));
    int namespaces = CLONE_NEWIPC | CLONE_NEWUTS | (how->keeps_network ? 0 : CLONE_NEWNET);
    TRY(namespaces_enter(namespaces, ORDINARY_UID, err));
    if (death_signal && (prctl(PR_SET_PDEATHSIG, death_signal) < 0 || getppid() != parent))
        return fail(err, -ESRCH, "the parent has gone");
    return 0;
}

/* The order matters: the namespaces give capabilities, which are dropped next, and the filter
 * forbids the calls that the earlier steps make. */
int confine_self(const struct confinement *how, struct error *err)
{
    TRY(change_identity(how, err));
    TRY(memory_protect(err));
    TRY(capabilities_drop(err));
    TRY(landlock_restrict(how->rules, how->rule_count, err));
    return filter_load(how->filter, err);
}

/* Keeps one capability. It survives the change of uid and an exec, and access(2) uses it. */
static int keep_only(unsigned capability, uid_t uid, gid_t gid, struct error *err)
{
    bool is_root = geteuid() == 0;
    if (!is_root)
        TRY(namespaces_enter(0, ORDINARY_UID, err));
    if (prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) < 0)
        return fail(err, -errno, "cannot keep the right to read a box's files: %m");
    if (is_root)
        TRY(identity_assume(uid, err));
    if (is_root && setresgid(gid, gid, gid) < 0)
        return fail(err, -errno, "cannot join group %u: %m", gid);
    const uint32_t kept = CAP_TO_MASK(capability);
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { { kept, kept, kept } };
    if (syscall(SYS_capset, &header, sets) < 0 ||
        prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail(err, -errno, "cannot keep only the right to read a box's files: %m");
    return 0;
}

static int confine_keeping(unsigned capability, gid_t gid, const struct confinement *how,
                           struct error *err)
{
    int death_signal = 0;
    prctl(PR_GET_PDEATHSIG, &death_signal);
    TRY(keep_only(capability, how->uid, gid, err));
    prctl(PR_SET_PDEATHSIG, death_signal);
    TRY(memory_protect(err));
    TRY(landlock_restrict(how->rules, how->rule_count, err));
    return filter_load(how->filter, err);
}

int confine_file_reader(uid_t uid, gid_t gid, const struct path_rule *rules, size_t count,
                        struct error *err)
{
    const struct confinement how = { uid, false, rules, count, &filter_files };
    return confine_keeping(CAP_DAC_READ_SEARCH, gid, &how, err);
}

int confine_file_cloner(uid_t uid, const struct path_rule *rules, size_t count, struct error *err)
{
    const struct confinement how = { uid, false, rules, count, &filter_clone };
    return confine_keeping(CAP_DAC_READ_SEARCH, uid, &how, err);
}

int confine_file_writer(uid_t uid, int folder, struct error *err)
{
    const struct path_rule rule = { NULL, ACCESS_READ | ACCESS_WRITE, folder };
    const struct confinement how = { uid, false, &rule, 1, &filter_unpack };
    return confine_keeping(CAP_DAC_OVERRIDE, uid, &how, err);
}

/* The rules name whole folders, because a Landlock rule follows the inode and resolv.conf is often
 * replaced by a new file. */
int confine_resolver(uid_t uid, struct error *err)
{
    AUTO_FREE char *resolv_conf = realpath("/etc/resolv.conf", NULL);
    AUTO_FREE char *folder = resolv_conf ? path_parent(resolv_conf) : NULL;
    bool is_below_run = folder && path_within(folder, "/run") && strlen(folder) > strlen("/run");
    const struct path_rule rules[] = {
        { "/etc", ACCESS_READ },
        { is_below_run ? folder : (resolv_conf ?: "/etc"), ACCESS_READ },
        { "/run/systemd/resolve", ACCESS_READ },
        { "/run/NetworkManager", ACCESS_READ },
        { "/run/resolvconf", ACCESS_READ },
        { "/lib", ACCESS_READ },
        { "/lib64", ACCESS_READ },
        { "/usr/lib", ACCESS_READ },
        { "/usr/lib64", ACCESS_READ },
    };
    const struct confinement how = { uid, true, rules, COUNT(rules), &filter_broker };
    return confine_self(&how, err);
}
