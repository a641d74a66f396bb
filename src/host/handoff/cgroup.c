#include "host/handoff/cgroup.h"

#include "lib/base/file.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <stdio.h>

static const struct cgroup_files {
    const char *memory;
    const char *swap;
    const char *kills;
} files_by_version[] = {
    [1] = { "memory.limit_in_bytes", "memory.memsw.limit_in_bytes", "memory.oom_control" },
    [2] = { "memory.max", "memory.swap.max", "memory.events" },
};

int cgroup_set_memory(const struct cgroup *cgroup, uint64_t memory, struct error *err)
{
    const struct cgroup_files *files = &files_by_version[cgroup->version];
    char bytes[32];
    snprintf(bytes, sizeof bytes, "%" PRIu64, memory);
    /* Version 1 limits memory and swap together, and that may never be below memory alone. A kernel
     * that does not count swap has no such file. */
    file_write_existing(cgroup->folder, files->swap, cgroup->version == 1 ? "-1" : "0");
    int result = file_write_existing(cgroup->folder, files->memory, bytes);
    if (result == 0 && cgroup->version == 1)
        file_write_existing(cgroup->folder, files->swap, bytes);
    return result < 0 ? fail(err, result, "cannot set the memory limit: %m") : 0;
}

enum cgroup_state cgroup_state(const struct cgroup *cgroup)
{
    AUTO_BUF struct buf events = { 0 };
    if (cgroup->folder < 0)
        return CGROUP_FINE;
    if (file_read(cgroup->folder, files_by_version[cgroup->version].kills, &events) == -ENOENT)
        return CGROUP_UNLIMITED;
    const char *kills = strstr(buf_text(&events), "\noom_kill ");
    if (!kills || text_after(kills, "\noom_kill 0"))
        return CGROUP_FINE;
    return strstr(buf_text(&events), "\noom 0\n") ? CGROUP_OUTER_LIMIT : CGROUP_RAN_OUT;
}

void cgroup_remove(struct cgroup *cgroup)
{
    if (cgroup->folder >= 0)
        unlinkat(cgroup->parent, cgroup->name, AT_REMOVEDIR);
    spawn_kill(&cgroup->sweeper);
    close_fd(&cgroup->lifeline);
    close_fd(&cgroup->procs);
    close_fd(&cgroup->folder);
    close_fd(&cgroup->parent);
}
