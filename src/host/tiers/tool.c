#include "host/tiers/tool.h"

#include "host/launch/root.h"
#include "host/tiers/launcher.h"
#include "host/tiers/process/process.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/confine/identity.h"
#include "lib/link/control.h"

#include <poll.h>

#define LAST_WORDS_MAX 400
#define PROGRESS_STEP_MS 250

int tool_add_program(const char *path, struct root_plan *plan, struct error *err)
{
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real)
        return fail(err, -errno, "cannot find %s: %m", path);
    if (!text_equal(real, path))
        TRY(root_plan_make(plan, ENTRY_LINK, path, real, err));
    return path_within(real, "/usr") ? 0 : root_add_system(plan, real, err);
}

int tool_describe(const char *path, struct root_plan *plan, struct error *err)
{
    TRY(root_describe_system(plan, err));
    TRY(root_add_system(plan, "/etc/ld.so.cache", err));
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
    const struct launcher_steps steps = { BOX_UID, confine, tool->argv[0], tool->argv, envp };
    return launcher_start(&launch, &steps, err);
}

static void hear_out(int heard, const char *doing, struct buf *words)
{
    uint64_t began = monotonic_milliseconds();
    for (ssize_t got = 1; got != 0;) {
        progress("%s (%ju s)", doing, (uintmax_t)(monotonic_milliseconds() - began) / 1000);
        char chunk[LAST_WORDS_MAX];
        struct pollfd waited = { .fd = heard, .events = POLLIN };
        got = poll(&waited, 1, PROGRESS_STEP_MS) > 0 ? read(heard, chunk, sizeof chunk) : -1;
        if (got > 0)
            buf_add(words, chunk, (size_t)got);
        if (words->len > LAST_WORDS_MAX)
            buf_consume(words, words->len - LAST_WORDS_MAX);
    }
    progress_end();
}

int tool_run(const struct tool *tool, const char *doing, struct error *err)
{
    AUTO_CLOSE int heard = -1, spoken = -1;
    if (fd_pipe(&heard, &spoken) < 0)
        return fail(err, -errno, "cannot start %s: %m", tool->argv[0]);
    pid_t pid = tool_start(tool, -1, spoken, err);
    TRY(pid);
    close_fd(&spoken);
    AUTO_BUF struct buf words = { 0 };
    hear_out(heard, doing, &words);
    int code = spawn_wait(pid);
    if (code == 0)
        return 0;
    AUTO_BUF struct buf shown = { 0 };
    text_escape(&shown, buf_text(&words), words.len - text_ends_with(buf_text(&words), "\n"),
                ESCAPE_LINE);
    return fail(err, -EBADMSG, "%s exited with %d: %s", path_name(tool->argv[0]), code,
                buf_text(&shown));
}
