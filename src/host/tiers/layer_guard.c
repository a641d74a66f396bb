#include "host/tiers/layer_guard.h"

#include "lib/base/fd.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"
#include "lib/confine/identity.h"
#include "lib/link/control.h"

#include <linux/capability.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>

struct guard_options {
    const struct root_plan *plan;
    const char *root;
};

bool layer_guard_is_possible(void)
{
    if (prctl(PR_GET_SECCOMP) == 0)
        return true;
    pid_t pid = fork();
    if (pid == 0)
        _exit(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
              filter_listen(&filter_layers, &(struct error){ 0 }) < 0);
    return pid > 0 && spawn_wait(pid) == 0;
}

/* The guard gets its own mount namespace, in which only the layers are unmounted, so it can remove
 * no other mount point. CAP_SYS_PTRACE lets it read path arguments from a caller's memory. */
static int confine(void *context, struct error *err)
{
    const struct guard_options *options = context;
    if (unshare(CLONE_NEWNS) < 0)
        return fail(err, -errno, "cannot start the layer guard: %m");
    for (size_t i = 0; i < options->plan->count; i++) {
        const struct root_entry *entry = &options->plan->entries[i];
        AUTO_FREE char *path = text_format("%s%s", options->root, entry->target);
        if (entry->kind == ENTRY_LAYERED && umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) < 0)
            return fail(err, -errno, "cannot guard the layer at %s: %m", entry->target);
    }
    TRY(capabilities_keep(1U << CAP_SYS_PTRACE, err));
    return filter_load(&filter_box, err);
}

/* The guard starts first, or it would inherit the filter and wait for itself. */
int layer_guard_start(const struct root_plan *plan, const char *root,
                      const struct sock_fprog *filter, struct error *err)
{
    if (!root_plan_has(plan, ENTRY_LAYERED))
        return 0;
    AUTO_FREE char *program = text_format("%s" BOX_INIT_PATH, root);
    AUTO_CLOSE int own_end = -1, guard_end = -1;
    if (!program || fd_pair(&own_end, &guard_end) < 0)
        return fail(err, -errno, "cannot start the layer guard: %m");
    char *const argv[] = { "cordon-init", "--as-layer-guard", NULL };
    TRY(spawn(&(struct spawn){ program, argv, NULL, &guard_end, 1, .own_session = true,
                               .outlives_parent = true, confine,
                               &(struct guard_options){ plan, root } },
              err));
    AUTO_CLOSE int listener = filter_listen(filter, err);
    if (listener == -EBUSY)
        return fail(err, listener,
                    "this box has layers, which cannot be guarded while another program listens to "
                    "Cordon's system calls; start it outside this container, or start a new box");
    TRY(listener);
    if (fd_send_with(own_end, "", 1, &listener, 1) < 0)
        return fail(err, -errno, "cannot reach the layer guard: %m");
    return 0;
}
