/* A step of a sync that can run on a thread of its own, beside the others. */
#pragma once

#include "lib/base/error.h"

#include <pthread.h>

struct task {
    int (*run)(void *context, struct error *err);
    void *context;
    bool has_thread;
    bool has_run;
    pthread_t thread;
    int result;
    struct error err;
};

/* If no thread can be started, the step is left to task_finish. */
void task_start(struct task *task);
/* Waits for the step, if it was started. */
void task_join(struct task *task);
/* Gives the step's result, and runs it now if it was not started. */
int task_finish(struct task *task, struct error *err);
