#include "host/sync/task.h"

static void *run(void *context)
{
    struct task *task = context;
    task->result = task->run(task->context, &task->err);
    task->has_run = true;
    return NULL;
}

void task_start(struct task *task)
{
    task->has_thread = pthread_create(&task->thread, NULL, run, task) == 0;
}

void task_join(struct task *task)
{
    if (task->has_thread)
        pthread_join(task->thread, NULL);
    task->has_thread = false;
}

int task_finish(struct task *task, struct error *err)
{
    task_join(task);
    if (!task->has_run)
        run(task);
    if (task->result < 0 && err)
        *err = task->err;
    return task->result;
}
