/* The task file: one {"name","command":[...]} a line. */
#pragma once

#include "lib/base/json.h"

#define TASKS_MAX 20000
#define TASK_FILE_MAX (64 * MIB)

/* Does no I/O. Gives an array of the tasks, each with its "line"; those that have "may_rerun" come
 * last. SOURCE is for messages. */
int tasks_parse(const char *bytes, size_t len, const char *source, json_t **tasks,
                struct error *err);

static inline bool task_may_rerun(const json_t *task)
{
    return json_true_at(task, "may_rerun");
}
