#include "lib/base/pool.h"

#include "lib/base/say.h"

#include <sched.h>
#include <signal.h>
#include <sys/param.h>

#define FILES_WORTH_THREADS 32

void pool_add(struct pool *pool, struct job *job)
{
    pthread_mutex_lock(&pool->lock);
    job->next = pool->waiting;
    pool->waiting = job;
    pthread_cond_signal(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
}

static void *work(void *context)
{
    struct pool *pool = context;
    pthread_mutex_lock(&pool->lock);
    while (pool->waiting || pool->running > 0) {
        struct job *job = pool->waiting;
        if (!job) {
            pthread_cond_wait(&pool->changed, &pool->lock);
            continue;
        }
        pool->waiting = job->next;
        pool->running++;
        bool is_wanted = pool->failure.code == 0;
        pthread_mutex_unlock(&pool->lock);
        struct error err;
        int result = is_wanted ? job->run(job, &err) : 0;
        free(job);
        pthread_mutex_lock(&pool->lock);
        pool->running--;
        if (result < 0 && pool->failure.code == 0)
            pool->failure = err;
    }
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* If a thread cannot be started, the other threads do its share. */
void pool_grow(struct pool *pool)
{
    if (pool->has_grown)
        return;
    pool->has_grown = true;
    cpu_set_t allowed;
    int processors = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 2;
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    for (int i = 1; i < MIN(processors, POOL_THREADS_MAX); i++)
        pool->thread_count +=
            pthread_create(&pool->threads[pool->thread_count], NULL, work, pool) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void pool_tick(struct pool *pool)
{
    size_t finished = ++pool->finished;
    if (finished == FILES_WORTH_THREADS)
        pool_grow(pool);
    if (finished % 16 == 0 && pthread_mutex_trylock(&pool->lock) == 0) {
        progress("copying the workspace: %zu files", finished);
        pthread_mutex_unlock(&pool->lock);
    }
}

int pool_run(struct pool *pool, struct error *err)
{
    work(pool);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    progress_end();
    if (pool->failure.code == 0)
        return 0;
    return fail(err, pool->failure.code, "%s", pool->failure.text);
}
