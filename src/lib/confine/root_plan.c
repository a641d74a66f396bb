#include "lib/confine/root_plan.h"

#include <fcntl.h>
#include <string.h>

#define SMALL_SCRATCH (16 * MIB)

void root_plan_free(struct root_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        struct root_entry *entry = &plan->entries[i];
        free(entry->target);
        free(entry->text);
        free(entry->source_path);
        free(entry->layer_path);
        close_fd(&entry->source);
        close_fd(&entry->layer);
    }
    free(plan->entries);
    strlist_free(&plan->hidden);
    *plan = (struct root_plan){ 0 };
}

int root_plan_add(struct root_plan *plan, const struct root_entry *model, struct error *err)
{
    AUTO_FREE char *target = strdup(model->target);
    AUTO_FREE char *text = strdup(model->text ? model->text : "");
    AUTO_CLOSE int source = model->source < 0 ? -1 : fcntl(model->source, F_DUPFD_CLOEXEC, 0);
    AUTO_CLOSE int layer = model->layer < 0 ? -1 : fcntl(model->layer, F_DUPFD_CLOEXEC, 0);
    if ((source < 0) != (model->source < 0) || (layer < 0) != (model->layer < 0))
        return fail(err, -errno, "cannot hold %s open: %m", model->target);
    struct root_entry *entry = target && text ? ARRAY_APPEND(plan->entries, plan->count) : NULL;
    if (!entry)
        return fail_memory(err);
    *entry = (struct root_entry){ model->kind,     take_ptr(&target), take_fd(&source),
                                  take_fd(&layer), take_ptr(&text),   model->size };
    return 0;
}

int root_plan_mount(struct root_plan *plan, enum entry_kind kind, const char *target, int source,
                    struct error *err)
{
    return root_plan_add(plan, &(struct root_entry){ kind, (char *)target, source, -1, NULL }, err);
}

int root_plan_layer(struct root_plan *plan, const char *target, int source, int layer,
                    struct error *err)
{
    return root_plan_add(
        plan, &(struct root_entry){ ENTRY_LAYERED, (char *)target, source, layer, NULL }, err);
}

int root_plan_make(struct root_plan *plan, enum entry_kind kind, const char *target,
                   const char *text, struct error *err)
{
    return root_plan_add(plan, &(struct root_entry){ kind, (char *)target, -1, -1, (char *)text },
                         err);
}

int root_plan_scratch(struct root_plan *plan, const char *target, uint64_t size, struct error *err)
{
    const struct root_entry entry = { ENTRY_SCRATCH, (char *)target, -1, -1, .size = size };
    return root_plan_add(plan, &entry, err);
}

/* An insertion sort, because it is stable: of two entries for one path, the later must stay on
 * top. */
void root_plan_sort(struct root_plan *plan)
{
    for (size_t i = 1; i < plan->count; i++) {
        struct root_entry moved = plan->entries[i];
        size_t at = i;
        for (; at > 0 && strcmp(plan->entries[at - 1].target, moved.target) > 0; at--)
            plan->entries[at] = plan->entries[at - 1];
        plan->entries[at] = moved;
    }
}

bool root_plan_has(const struct root_plan *plan, enum entry_kind kind)
{
    for (size_t i = 0; i < plan->count; i++)
        if (plan->entries[i].kind == kind)
            return true;
    return false;
}

uint64_t entry_size(const struct root_entry *entry)
{
    return entry->size ?: SMALL_SCRATCH;
}

bool entry_is_writable(const struct root_entry *entry)
{
    return entry->kind == ENTRY_WRITABLE || entry->kind == ENTRY_LAYERED;
}
