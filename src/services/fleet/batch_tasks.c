/* The state of each task of a batch: deriving, saving and showing it. */
#include "lib/base/text.h"
#include "services/fleet/batch.h"

#include <stdarg.h>

static const char *const state_names[TASK_STATES] = {
    "queued", "running", "finished", "done", "failed", "cancelled", "unknown",
};

struct outcome_name {
    char text[40];
};

static struct outcome_name outcome_name(const struct batch *batch, const struct task *task)
{
    struct outcome_name name;
    snprintf(name.text, sizeof name.text, "task-%td.json", task - batch->tasks);
    return name;
}

static json_t *task_describe(const struct task *task)
{
    return json_pack("{s:s, s:s, s:o, s:o, s:o}", "name", task->name, "state",
                     state_names[task->state], "exit_code",
                     task->state == TASK_DONE ? json_integer(task->exit_code) : json_null(), "node",
                     json_lossy(task->node_name[0] ? task->node_name : NULL), "note",
                     json_lossy(task->note[0] ? task->note : NULL));
}

int batch_load_outcomes(struct batch *batch, struct error *err)
{
    for (struct task *task = batch->tasks; task->name; task++) {
        AUTO_JSON *outcome = NULL;
        int result =
            json_read_file(batch->folder.fd, outcome_name(batch, task).text, &outcome, err);
        if (result == -ENOENT)
            continue;
        TRY(result);
        enum task_state state = 0;
        while (state < TASK_UNKNOWN &&
               !text_equal(state_names[state], json_text_or_empty(outcome, "state")))
            state++;
        task_note(task, state, "%s", json_text_or_empty(outcome, "note"));
        text_copy(task->node_name, sizeof task->node_name, json_text_or_empty(outcome, "node"));
        task->exit_code = (int)json_int_at(outcome, "exit_code");
        task->is_settled = true;
    }
    return 0;
}

void task_note(struct task *task, enum task_state state, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(task->note, sizeof task->note, format, arguments);
    va_end(arguments);
    task->state = state;
}

int task_settle(const struct batch *batch, struct task *task, struct error *err)
{
    AUTO_JSON *outcome = task_describe(task);
    task->is_settled = true;
    return json_write_file(batch->folder.fd, outcome_name(batch, task).text, outcome, SURVIVES_KILL,
                           err);
}

static void derive_state(const struct batch *batch, struct task *task)
{
    const struct placement *placement = task->placement;
    const struct placements *list = &batch->placements;
    bool may_rerun = (size_t)(task - batch->tasks) >= batch->job.once;
    if (!placement && !list->is_known)
        task_note(task, TASK_UNKNOWN, "the cluster has no record of it");
    else if (!placement)
        task_note(task, list->is_stopped ? TASK_CANCELLED : TASK_QUEUED, "%s", "");
    else if (placement->stage == STAGE_LOST)
        task_note(task, may_rerun && !list->is_stopped ? TASK_QUEUED : TASK_UNKNOWN,
                  "the cluster has lost touch with its node");
    else if (placement->stage == STAGE_NEVER_RAN)
        task_note(task, TASK_FAILED, "the node could not run %s: %s", batch->job.program,
                  placement->note);
    else
        task_note(task, placement->stage == STAGE_ENDED ? TASK_FINISHED : TASK_RUNNING, "%s", "");
    if (placement)
        text_copy(task->node_name, sizeof task->node_name, placement->node_name);
}

int batch_refresh(struct batch *batch, struct error *err)
{
    for (struct task *task = batch->tasks; task->name; task++)
        task->placement = NULL;
    placements_free(&batch->placements);
    TRY(cluster_list(batch->cluster, &batch->job, &batch->placements, err));
    for (size_t i = 0; i < batch->placements.count; i++) {
        const struct placement *placement = &batch->placements.items[i];
        if (placement->task == KEEPER || placement->is_superseded)
            continue;
        struct task *task = &batch->tasks[placement->task];
        if (!task->placement || task->placement->stage < placement->stage)
            task->placement = placement;
    }
    for (struct task *task = batch->tasks; task->name; task++)
        if (!task->is_settled && !task->is_refused)
            derive_state(batch, task);
    return 0;
}

void batch_mark_unknown(struct batch *batch, const char *why)
{
    for (struct task *task = batch->tasks; task->name; task++)
        if (!task->is_settled)
            task_note(task, TASK_UNKNOWN, "%s", why);
}

bool batch_is_settled(const struct batch *batch)
{
    const struct task *task = batch->tasks;
    while (task->name && task->is_settled)
        task++;
    return !task->name;
}

void batch_count(const struct batch *batch, struct buf *out)
{
    size_t counts[TASK_STATES] = { 0 }, nonzero = 0;
    for (const struct task *task = batch->tasks; task->name; task++) {
        counts[task->state]++;
        nonzero += task->state == TASK_DONE && task->exit_code != 0;
    }
    for (enum task_state state = 0; state < TASK_STATES; state++) {
        if (counts[state] > 0)
            buf_printf(out, "%s%zu %s", out->len ? ", " : "", counts[state], state_names[state]);
        if (state == TASK_DONE && nonzero > 0)
            buf_printf(out, " (%zu with an exit code other than 0)", nonzero);
    }
}

void task_show(const struct task *task, struct buf *out)
{
    buf_add_text(out, state_names[task->state]);
    buf_add_text(out, task->node_name[0] ? " on " : "");
    text_escape(out, task->node_name, strlen(task->node_name), ESCAPE_LINE);
    if (task->state == TASK_DONE)
        buf_printf(out, ", exit %d", task->exit_code);
    buf_add_text(out, task->note[0] ? ": " : "");
    text_escape(out, task->note, strlen(task->note), ESCAPE_LINE);
}

json_t *batch_describe(const struct batch *batch)
{
    AUTO_JSON *tasks = json_array();
    for (const struct task *task = batch->tasks; task->name; task++)
        if (json_array_append_new(tasks, task_describe(task)) < 0)
            return NULL;
    return json_pack("{s:s, s:O?, s:O, s:O}", "batch", batch->folder.id, "created",
                     json_object_get(batch->record, "created"), "workspace",
                     json_object_get(batch->record, "workspace"), "tasks", tasks);
}
