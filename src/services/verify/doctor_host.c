/* The host checks of `cordon doctor`. Each tries a feature. Sysctls are read only to choose the fix
 * that is suggested. */
#include "host/git/git.h"
#include "host/handoff/cgroup.h"
#include "host/state/state.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"
#include "lib/confine/identity.h"
#include "lib/confine/landlock.h"
#include "services/verify/canary.h"
#include "services/verify/doctor.h"

#include <linux/magic.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/vfs.h>

#define APPARMOR_PROFILE "apparmor-profile"
#define CONTAINER_FIX                                                                         \
    "start the container with --security-opt seccomp=unconfined --security-opt "              \
    "apparmor=unconfined --security-opt systempaths=unconfined (podman: unmask=ALL), or run " \
    "Cordon on the host"

void finding_set(struct finding *finding, enum health health, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    finding->health = health;
    vsnprintf(finding->detail, sizeof finding->detail, format, arguments);
    va_end(arguments);
}

void finding_fix(struct finding *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding->fix, sizeof finding->fix, format, arguments);
    va_end(arguments);
}

static bool setting_is(const char *path, const char *line)
{
    AUTO_BUF struct buf value = { 0 };
    return file_read(AT_FDCWD, path, &value) == 0 && text_equal(buf_text(&value), line);
}

static bool is_in_container(void)
{
    return access("/.dockerenv", F_OK) == 0 || access("/run/.containerenv", F_OK) == 0 ||
           access("/run/systemd/container", F_OK) == 0 || getenv("container") ||
           getenv("KUBERNETES_SERVICE_HOST");
}

static bool is_wsl(void)
{
    return canary_contains("/proc/sys/kernel/osrelease", "icrosoft");
}

/* Every box needs these namespaces. Ubuntu allows creating them, but refuses the steps after. */
static int try_namespaces(bool *was_made, struct error *err)
{
    uid_t uid = geteuid();
    gid_t gid = getegid();
    pid_t pid = namespaces_fork(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET, err);
    if (pid < 0)
        return fail(err, pid, "cannot be made: %m");
    *was_made = true;
    if (pid == 0) {
        int result = namespaces_map(uid, gid, 0, NULL);
        if (result == 0 &&
            mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
            result = last_errno();
        _exit(-result);
    }
    int code = spawn_wait(pid);
    return code == 0 ? 0 : fail(err, -abs(code), "can be made, but not used: %m");
}

static void suggest_apparmor(struct finding *finding)
{
    AUTO_FREE char *profile = installed_path(APPARMOR_PROFILE, NULL);
    AUTO_FREE char *folder = profile ? path_parent(profile) : NULL;
    if (folder)
        finding_fix(finding,
                    "AppArmor withholds them until a profile grants them. Run: sed "
                    "'s|^@{cordon}=.*|@{cordon}=\"%s\"|' '%s' | sudo tee /etc/apparmor.d/cordon "
                    ">/dev/null && sudo apparmor_parser -r /etc/apparmor.d/cordon",
                    folder, profile);
}

static void suggest_sysctl(struct finding *finding, const char *setting)
{
    finding_fix(finding,
                "run: echo %s | sudo tee /etc/sysctl.d/60-cordon.conf && sudo sysctl --system",
                setting);
}

static void check_namespaces(struct finding *finding)
{
    struct error err;
    bool was_made = false;
    if (try_namespaces(&was_made, &err) == 0) {
        finding_set(finding, HEALTH_GOOD, "can be made and used");
        return;
    }
    finding_set(finding, HEALTH_BLOCKER, "%s", err.text);
    if (setting_is("/proc/sys/user/max_user_namespaces", "0\n"))
        suggest_sysctl(finding, "user.max_user_namespaces=16384");
    else if (setting_is("/proc/sys/kernel/unprivileged_userns_clone", "0\n"))
        suggest_sysctl(finding, "kernel.unprivileged_userns_clone=1");
    else if (setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n") &&
             (was_made || !is_in_container()))
        suggest_apparmor(finding);
    else if (is_in_container())
        finding_fix(finding, CONTAINER_FIX);
    else
        finding_fix(finding, "run Cordon outside any chroot or other sandbox, on a kernel with "
                             "CONFIG_USER_NS; if this is a container, " CONTAINER_FIX);
}

static void check_landlock(struct finding *finding)
{
    struct error err;
    int abi = landlock_abi(&err);
    if (abi >= 0) {
        finding_set(finding, HEALTH_GOOD, "ABI %d", abi);
        return;
    }
    finding_set(finding, HEALTH_BLOCKER, "%s", err.text);
    if (is_wsl())
        finding_fix(finding, "run `wsl --update` in Windows, for a kernel of 6.6 or newer");
    else
        finding_fix(finding, "use Linux 5.19 or newer, with landlock in the lsm= boot parameter%s",
                    is_in_container() ? "; in a container, also " CONTAINER_FIX : "");
}

static void check_cgroups(struct finding *finding)
{
    struct error err;
    int version = cgroup_check(&err);
    if (version >= 0) {
        finding_set(finding, HEALTH_GOOD, "version %d; --memory works", version);
        return;
    }
    finding_set(finding, HEALTH_NOTE, "boxes run, but --memory is refused");
    finding_fix(finding, "%s", err.text);
}

static void check_container(struct finding *finding)
{
    if (is_in_container())
        finding_set(finding, HEALTH_NOTE, "this is one; keep CORDON_HOME on a volume");
    else
        finding_set(finding, HEALTH_GOOD, "not in one");
}

static void check_wsl(struct finding *finding)
{
    if (!is_wsl()) {
        finding_set(finding, HEALTH_GOOD, "not WSL");
    } else if (canary_contains("/proc/sys/kernel/osrelease", "-Microsoft")) {
        finding_set(finding, HEALTH_BLOCKER, "WSL 1 has no Linux kernel");
        finding_fix(finding, "run `wsl --set-version DISTRIBUTION 2` in Windows");
    } else {
        finding_set(finding, HEALTH_NOTE, "WSL 2; boxes see neither Windows drives nor interop");
        finding_fix(finding,
                    "keep projects and CORDON_HOME on the Linux file system, not in /mnt/c");
    }
}

/* The file system type of PATH, or of its nearest parent that exists. */
static long file_system_of(const char *path)
{
    struct statfs found = { 0 };
    AUTO_FREE char *at = strdup(path);
    for (char *slash; at && statfs(at[0] ? at : "/", &found) < 0 && (slash = strrchr(at, '/'));)
        *slash = '\0';
    return found.f_type;
}

static void check_state(struct finding *finding)
{
    AUTO(state_close) struct state state = STATE_INIT;
    struct error err;
    if (state_peek(&state, &err) < 0) {
        finding_set(finding, HEALTH_BLOCKER, "cannot be used");
        finding_fix(finding, "%s", err.text);
        return;
    }
    long kind = file_system_of(state.path);
    if (kind != OVERLAYFS_SUPER_MAGIC && kind != NFS_SUPER_MAGIC && kind != V9FS_MAGIC) {
        finding_set(finding, HEALTH_GOOD, "%s", state.path);
        return;
    }
    finding_set(finding, HEALTH_NOTE,
                "%s is on an overlay or a network file system, which cannot hold a box's layers",
                state.path);
    finding_fix(finding, "set CORDON_HOME to a folder on a local disk or a volume");
}

static void check_programs(struct finding *finding)
{
    static const char *const names[] = { "cordon",        "cordon-monitor", "cordon-summary",
                                         "cordon-init",   "cordon-gate",    "cordon-broker",
                                         "cordon-login",  "cordon-changes", "cordon-image",
                                         "cordon-probe",  "cordon-usage",   "cordon-yaml",
                                         "cordon-mirror", "cordon-wasm",    "cordon-inspector",
                                         "cordon-memory" };
    for (size_t i = 0; i < COUNT(names); i++) {
        AUTO_FREE char *path = installed_path(names[i], NULL);
        if (path && access(path, X_OK) == 0)
            continue;
        finding_set(finding, HEALTH_BLOCKER, "%s is missing", path ? path : names[i]);
        finding_fix(finding, "run scripts/setup, or install Cordon again");
        return;
    }
    finding_set(finding, HEALTH_GOOD, "cordon " CORDON_VERSION ", complete");
}

static void check_git(struct finding *finding)
{
    const char *git = git_program();
    finding_set(finding, git ? HEALTH_GOOD : HEALTH_NOTE, "%s",
                git ? git : "not installed; `diff` and `apply` need it");
    if (!git)
        finding_fix(finding, "install your distribution's git package");
}

/* A tier that is not ready reports the first blocker, so causes are listed before their effects. */
const struct host_check host_checks[HOST_CHECK_COUNT] = {
    { "programs", check_programs },   { "wsl", check_wsl },
    { "container", check_container }, { "user-namespaces", check_namespaces },
    { "landlock", check_landlock },   { "cgroups", check_cgroups },
    { "state-folder", check_state },  { "git", check_git },
};
