#include "host/tiers/vm/guest_plan.h"

#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/link/guest.h"
#include "lib/link/system.h"

#include <sys/stat.h>

/* True for the host's system folders, or an image's. */
static bool entry_is_system(const struct root_entry *entry)
{
    const char *path = path_within(entry->target, SYSTEM_BASE) ?: entry->target + 1;
    return entry->kind == ENTRY_IMAGE ||
           (entry->kind == ENTRY_SYSTEM && (!strchr(path, '/') || path_within(path, "var/lib")));
}

int guest_plan_files(const struct root_plan *box, bool with_system, struct root_plan *into,
                     struct error *err)
{
    for (size_t i = 0; i < box->count; i++) {
        struct root_entry entry = box->entries[i];
        struct stat status;
        if (!with_system && entry_is_system(&entry) && fstat(entry.source, &status) == 0) {
            entry.kind = S_ISDIR(status.st_mode) ? ENTRY_SCRATCH : ENTRY_FILE;
            entry.source = -1;
        }
        AUTO_FREE char *target = entry.target = text_format(ENGINE_BOX "%s", entry.target);
        TRY(target ? root_plan_add(into, &entry, err) : fail_memory(err));
    }
    TRY(root_plan_make(into, ENTRY_SCRATCH, ENGINE_BOX "/sys", NULL, err));
    return root_plan_make(into, ENTRY_SCRATCH, ENGINE_BOX "/proc", NULL, err);
}

/* The mount that ENTRY needs in the guest, whatever entries lie above it. */
static enum guest_mount own_mount(const struct root_entry *entry, bool has_system_disk)
{
    if (entry_is_writable(entry))
        return GUEST_WRITABLE;
    if (has_system_disk && entry_is_system(entry))
        return GUEST_SYSTEM;
    return entry->kind == ENTRY_SCRATCH ? GUEST_SCRATCH : GUEST_NOTHING;
}

static enum guest_mount mount_for(const struct root_plan *plan, size_t index, bool has_system_disk)
{
    const struct root_entry *entry = &plan->entries[index];
    enum guest_mount own = own_mount(entry, has_system_disk);
    if (own != GUEST_NOTHING || (entry->source < 0 && entry->kind != ENTRY_LINK))
        return own;
    for (const struct root_entry *above = plan->entries; above < entry; above++)
        if (own_mount(above, has_system_disk) && path_within(entry->target, above->target))
            return entry->kind == ENTRY_LINK ? GUEST_LINK : GUEST_READ_ONLY;
    return GUEST_NOTHING;
}

void guest_plan_mounts(const struct launch *launch, bool has_system_disk, struct buf *out)
{
    const struct root_plan *plan = launch->plan;
    uint32_t count = 0;
    for (size_t i = 0; i < plan->count; i++)
        count += mount_for(plan, i, has_system_disk) != GUEST_NOTHING;
    buf_put_string(out, launch->box->name);
    buf_put_u64(out, launch->policy->limits.pids);
    buf_put_u32(out, count);
    for (size_t i = 0; i < plan->count; i++) {
        enum guest_mount kind = mount_for(plan, i, has_system_disk);
        if (kind == GUEST_NOTHING)
            continue;
        buf_put_u8(out, kind);
        buf_put_string(out, plan->entries[i].target + 1);
        buf_put_string(out, plan->entries[i].text);
        buf_put_u64(out, entry_size(&plan->entries[i]));
    }
}
