#include "host/tiers/tool.h"

#include "host/tiers/launcher.h"
#include "host/tiers/process/process.h"
#include "host/tiers/system.h"
#include "lib/base/child.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/confine/identity.h"
#include "lib/link/control.h"

#include <sys/mman.h>

int tool_add_program(const char *path, struct root_plan *plan, struct error *err)
{
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real)
        return fail(err, -errno, "cannot find %s: %m", path);
    if (!text_equal(real, path))
        TRY(root_plan_make(plan, ENTRY_LINK, path, real, err));
    return path_within(real, "/usr") ? 0 : system_add_path(plan, real, err);
}

int tool_describe(const char *path, struct root_plan *plan, struct error *err)
{
    TRY(system_add_host(plan, err));
    TRY(system_add_path(plan, "/etc/ld.so.cache", err));
    return tool_add_program(path, plan, err);
}

static int confine(const struct launch *launch, int stage, struct error *err)
{
    const struct tool *tool = launch->context;
    TRY(process_enter_root(stage, err));
    if (tool->prepare)
        TRY(tool->prepare(tool->context, err));
    TRY(capabilities_keep(tool->capabilities, err));
    TRY(process_restrict_files(launch->plan, err));
    return filter_load(tool->filter ?: &filter_box, err);
}

pid_t tool_start(const struct tool *tool, int link, int diagnostics, struct error *err)
{
    static char *const envp[] = { "HOME=/nonexistent", "USER=user", NULL };
    TRY(tool_describe(tool->argv[0], tool->plan, err));
    const struct launch launch = {
        .box = &(struct box){ .uid = tool->uid },
        .plan = tool->plan,
        .control_link = link,
        .network_link = -1,
        .diagnostics = diagnostics,
        .cgroup_procs = -1,
        .context = (void *)tool,
    };
    const struct launcher_steps steps = { tool->appears_as_root ? 0 : BOX_UID, confine,
                                          tool->argv[0], tool->argv, envp };
    return launcher_start(&launch, &steps, err);
}

int tool_run(const struct tool *tool, const char *activity, struct error *err)
{
    AUTO(child_free) struct child child = CHILD_INIT;
    child.path = tool->argv[0];
    child.errors = memfd_create("errors", MFD_CLOEXEC);
    if (child.errors < 0)
        return fail(err, -errno, "cannot start %s: %m", child.path);
    TRY(child.pid = tool_start(tool, -1, child.errors, err));
    int code = child_finish(&child, NULL, 0, activity, err);
    progress_end();
    return code <= 0 ? code
                     : fail(err, -EBADMSG, "%s exited with %d: %s", path_name(child.path), code,
                            child_last_words(&child).text);
}
