/* A thread pool for jobs that add more jobs. A thread for each processor starts only after enough
 * files to be worth the cost. All threads have ended when pool_run returns. */
#pragma once

#include "lib/base/error.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#define POOL_THREADS_MAX 8

/* Must be the first field of a structure from malloc, which the pool frees. */
struct job {
    struct job *next;
    int (*run)(struct job *job, struct error *err);
};

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct job *waiting;
    size_t running;
    struct error failure;    /* the first failure; waiting jobs are then dropped */
    _Atomic size_t finished; /* files, as the jobs count them */
    pthread_t threads[POOL_THREADS_MAX];
    size_t thread_count;
    bool has_grown;
};

#define POOL_INIT                                                              \
    {                                                                          \
        .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER \
    }

void pool_add(struct pool *pool, struct job *job);
/* Starts the other threads now, for a job that queues one which will mostly wait. */
void pool_grow(struct pool *pool);
/* Counts a file, and shows progress. */
void pool_tick(struct pool *pool);
int pool_run(struct pool *pool, struct error *err);
