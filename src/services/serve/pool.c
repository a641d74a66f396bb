#include "services/serve/pool.h"

#include "host/approvals/grants.h"
#include "host/state/listeners.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#include <pthread.h>
#include <sys/stat.h>
#include <time.h>

#define RETRY_SECONDS 10
/* Delays a refill, so that it does not slow the first command in the box that was just taken. */
#define REFILL_DELAY_MICROSECONDS 200000

struct spare {
    struct served served;
    json_t *settings; /* current_settings when the box was started */
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t thread;
    const struct serve_config *config;
    uint16_t port;
    size_t size;
    bool stopping;
    bool is_making;
    _Atomic unsigned waiting; /* clients for whom room is being made */
    struct spare spares[POOL_MAX];
    _Atomic size_t count; /* changed only under `lock` */
} pool = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER };

/* The server never sees the proxy's password, so it compares the change time of its file. */
static json_t *proxy_file_time(const struct policy *policy)
{
    const char *origin = policy_origin(policy, "network.proxy"), *line = strrchr(origin, ':');
    AUTO_FREE char *path = line ? strndup(origin, (size_t)(line - origin)) : NULL;
    struct stat status;
    if (!path || stat(path, &status) < 0)
        return json_null();
    return json_pack("[I, I]", (json_int_t)status.st_ctim.tv_sec,
                     (json_int_t)status.st_ctim.tv_nsec);
}

/* The policy and grants that a box would get now. NULL if no box should be started early: a time
 * limit would run while the box waits, and the process tier starts quickly anyway. */
static json_t *current_settings(void)
{
    const struct serve_config *config = pool.config;
    AUTO(policy_free) struct policy policy = { 0 };
    AUTO_JSON *grants = NULL;
    struct error ignored;
    if (serve_config_policy(config, NULL, &policy, &ignored) < 0 ||
        workspace_grants_read(&config->state, config->empty_workspace, &grants, &ignored) < 0 ||
        policy.limits.time_ms != UNLIMITED || !text_equal(policy.tier, "gvisor"))
        return NULL;
    return json_pack("[o, O, o]", policy_to_json(&policy), grants, proxy_file_time(&policy));
}

static void discard(struct served *served)
{
    struct error err;
    if (served_remove(served, true, &err) < 0)
        say("cannot remove the spare box %s: %s", served->box.name, err.text);
}

static bool take(struct spare *spare)
{
    pthread_mutex_lock(&pool.lock);
    bool has_one = pool.count > 0;
    if (has_one)
        *spare = pool.spares[--pool.count];
    pthread_cond_broadcast(&pool.changed);
    pthread_mutex_unlock(&pool.lock);
    return has_one;
}

static void spare_free(struct spare *spare)
{
    served_close(&spare->served);
    json_decref(take_ptr(&spare->settings));
}

static bool make_spare(struct spare *spare)
{
    *spare = (struct spare){ SERVED_INIT, current_settings() };
    AUTO_JSON *record = json_pack("{s:i}", "spare", pool.port);
    struct error err = { .code = -EUSERS };
    if (spare->settings && served_create(pool.config, &(struct box_spec){ .record = record },
                                         &spare->served, &err) == 0)
        return true;
    if (err.code != -EUSERS)
        say("cannot fill the pool: %s", err.text);
    spare_free(spare);
    return false;
}

/* A server that was killed leaves its spare boxes behind. */
static int discard_if_orphan(void *context, struct served *served, struct error *err)
{
    uint16_t port = (uint16_t)json_int_at(served->record, "spare");
    if (port && (port == pool.port || listener_refuse(&pool.config->state, port, err) == 0))
        discard(served);
    return 0;
}

static void *keep_filled(void *unused)
{
    served_each(pool.config, discard_if_orphan, NULL, &(struct error){ 0 });
    pthread_mutex_lock(&pool.lock);
    while (!pool.stopping) {
        if (pool.count == pool.size) {
            pthread_cond_wait(&pool.changed, &pool.lock);
            continue;
        }
        pthread_mutex_unlock(&pool.lock);
        usleep(REFILL_DELAY_MICROSECONDS);
        pthread_mutex_lock(&pool.lock);
        if (pool.stopping || pool.waiting)
            continue;
        pool.is_making = true;
        pthread_mutex_unlock(&pool.lock);
        struct spare spare;
        bool made = make_spare(&spare);
        pthread_mutex_lock(&pool.lock);
        pool.is_making = false;
        pthread_cond_broadcast(&pool.changed);
        if (made)
            pool.spares[pool.count++] = spare;
        else if (!pool.stopping)
            pthread_cond_timedwait(&pool.changed, &pool.lock,
                                   &(struct timespec){ time(NULL) + RETRY_SECONDS });
    }
    pthread_mutex_unlock(&pool.lock);
    return NULL;
}

int pool_start(const struct serve_config *config, size_t size, uint16_t port, struct error *err)
{
    pool.config = config;
    pool.size = size;
    pool.port = port;
    int result = pthread_create(&pool.thread, NULL, keep_filled, NULL);
    return result ? fail(err, -result, "cannot start the pool: %m") : 0;
}

void pool_stop(void)
{
    pthread_mutex_lock(&pool.lock);
    pool.stopping = true;
    pthread_cond_broadcast(&pool.changed);
    pthread_mutex_unlock(&pool.lock);
    pthread_join(pool.thread, NULL);
    for (struct spare spare; take(&spare); spare_free(&spare))
        discard(&spare.served);
}

size_t pool_count(void)
{
    return pool.count;
}

/* The owner may have changed the policy, or stopped the box, since it was started. */
static bool is_usable(const struct spare *spare)
{
    AUTO_JSON *settings = current_settings();
    return json_equal(settings, spare->settings) && box_is_running(&spare->served.box);
}

/* Spare boxes count towards the limit, so this removes one to make room for a client's box. */
static void make_room(void)
{
    pthread_mutex_lock(&pool.lock);
    while (pool.is_making && pool.count == 0)
        pthread_cond_wait(&pool.changed, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
    struct spare spare;
    if (take(&spare)) {
        discard(&spare.served);
        spare_free(&spare);
    }
}

int pool_get_box(const struct serve_config *config, const struct box_spec *spec,
                 struct served *served, struct error *err)
{
    bool can_use_spare = !spec->workspace && json_object_size(spec->restrictions) == 0;
    for (struct spare spare; can_use_spare && take(&spare); spare_free(&spare)) {
        if (is_usable(&spare) && served_assign(config, &spare.served, spec->record, err) == 0) {
            *served = spare.served;
            json_decref(spare.settings);
            return 0;
        }
        discard(&spare.served);
    }
    int result = served_create(config, spec, served, err);
    if (result != -EUSERS)
        return result;
    pool.waiting++;
    make_room();
    result = served_create(config, spec, served, err);
    pool.waiting--;
    return result;
}
