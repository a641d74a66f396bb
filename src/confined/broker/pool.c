#include "confined/broker/pool.h"

#include "lib/base/text.h"

#include <sys/queue.h>

#define POOL_MAX 128
static const struct timeval idle_limit = { .tv_sec = 30 };

struct idle {
    char *key;
    struct stream *stream;
    struct event *timer;
    TAILQ_ENTRY(idle) entry;
};

/* The newest first. */
static TAILQ_HEAD(idle_list, idle) pool = TAILQ_HEAD_INITIALIZER(pool);
static size_t pool_count;

static void drop(struct idle *idle)
{
    TAILQ_REMOVE(&pool, idle, entry);
    pool_count--;
    stream_close(&idle->stream);
    free_event(&idle->timer);
    free(idle->key);
    free(idle);
}

/* Unexpected bytes on an idle connection would be mistaken for the next request's reply. */
static bool is_reusable(const struct stream *stream)
{
    return !stream->input_ended && !stream->output_refused &&
           evbuffer_get_length(stream->input) == 0;
}

static void on_change(void *owner)
{
    struct idle *idle = owner;
    if (!is_reusable(idle->stream))
        drop(idle);
}

static void on_timeout(evutil_socket_t fd, short what, void *owner)
{
    drop(owner);
}

void pool_put(const char *key, struct stream *stream)
{
    struct idle *idle = calloc(1, sizeof *idle);
    if (!idle) {
        stream_close(&stream);
        return;
    }
    if (pool_count == POOL_MAX)
        drop(TAILQ_LAST(&pool, idle_list));
    TAILQ_INSERT_HEAD(&pool, idle, entry);
    pool_count++;
    idle->stream = stream;
    idle->key = strdup(key);
    idle->timer = evtimer_new(event_get_base(stream->step), on_timeout, idle);
    if (idle->key && idle->timer && event_add(idle->timer, &idle_limit) == 0)
        stream_watch(stream, on_change, idle);
    else
        drop(idle);
}

static struct idle *find(const char *key)
{
    struct idle *idle;
    TAILQ_FOREACH(idle, &pool, entry)
        if (text_equal(idle->key, key) && is_reusable(idle->stream))
            return idle;
    return NULL;
}

bool pool_has(const char *key)
{
    return find(key);
}

struct stream *pool_take(const char *key)
{
    struct idle *idle = find(key);
    if (!idle)
        return NULL;
    struct stream *stream = take_ptr(&idle->stream);
    drop(idle);
    return stream;
}
