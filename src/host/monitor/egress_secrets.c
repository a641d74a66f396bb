/* The policy's secrets, kept fresh. A fetch may run a slow command or refresh a login, so while the
 * box runs it is done in a child, and only the requests that need the secret wait. */
#include "host/monitor/egress_internal.h"
#include "lib/base/fd.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>

/* What the child writes, before the value. */
struct outcome {
    struct error failure;
    int64_t stale_at;
    size_t len;
};

static struct kept_secret *kept_secret(struct egress *egress, const char *name)
{
    struct kept_secret *secret;
    LIST_FOREACH(secret, &egress->secrets, entry)
        if (text_equal(secret->name, name))
            return secret;
    if (!(secret = calloc(1, sizeof *secret)) || !(secret->name = strdup(name))) {
        free(secret);
        return NULL;
    }
    secret->egress = egress;
    secret->result = -1;
    LIST_INSERT_HEAD(&egress->secrets, secret, entry);
    return secret;
}

static int fetch(const struct kept_secret *secret, struct buf *value, int64_t *stale_at,
                 struct error *err)
{
    const struct monitor_context *context = secret->egress->config.context;
    return vault_fetch(context->state, secret->name, context->box->workspace,
                       &context->policy->network, value, stale_at, err);
}

int secrets_fetch_all(struct egress *egress, struct error *err)
{
    const struct monitor_context *context = egress->config.context;
    for (size_t i = 0; i < context->policy->secret_count; i++) {
        struct kept_secret *secret = kept_secret(egress, context->policy->secrets[i].name);
        if (!secret)
            return fail_memory(err);
        secret->generation = vault_generation(context->state);
        TRY(fetch(secret, &secret->value, &secret->stale_at, err));
    }
    return 0;
}

static int send_to_broker(struct kept_secret *secret, struct error *err)
{
    const struct egress *egress = secret->egress;
    if (secret->broker_has_it)
        return 0;
    AUTO_BUF struct buf fields = { 0 };
    buf_put_string(&fields, secret->name);
    if (buf_put_u32(&fields, (uint32_t)secret->value.len) < 0 ||
        send(egress->secret_socket, secret->value.data, secret->value.len,
             MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ||
        link_send(egress->broker.link, BROKER_SECRET, &fields) < 0)
        return fail(err, -EIO, "the secret %s cannot be handed to the broker", secret->name);
    secret->broker_has_it = true;
    return 0;
}

static void end_fetch(struct kept_secret *secret)
{
    free_event(&secret->fetched);
    close_fd(&secret->result);
    spawn_kill(&secret->fetcher);
}

static int take_outcome(struct kept_secret *secret, struct error *err)
{
    AUTO_LOCKED struct buf fresh = { 0 };
    struct outcome outcome;
    if (fd_read_exactly(secret->result, &outcome, sizeof outcome) < 0)
        return fail(err, -EIO, "the process that was fetching the secret %s died", secret->name);
    if (outcome.failure.code < 0)
        return fail(err, outcome.failure.code, "%s", outcome.failure.text);
    if (locked_alloc(&fresh, outcome.len, NULL) < 0 ||
        fd_read_exactly(secret->result, fresh.data, outcome.len) < 0)
        return fail(err, -EIO, "the secret %s could not be fetched", secret->name);
    buf_commit(&fresh, outcome.len);
    secret->stale_at = outcome.stale_at;
    if (secret->value.data && text_equal(secret->value.data, fresh.data))
        return 0;
    locked_free(&secret->value);
    secret->value = fresh;
    fresh = (struct buf){ 0 };
    secret->broker_has_it = false;
    return 0;
}

static void on_fetched(evutil_socket_t fd, short what, void *owner)
{
    struct kept_secret *secret = owner;
    struct error why;
    bool failed = take_outcome(secret, &why) < 0 || send_to_broker(secret, &why) < 0;
    end_fetch(secret);
    if (failed)
        secret->stale_at = 1;
    egress_requests_resume(secret->egress, secret, failed ? &why : NULL);
}

static _Noreturn void fetch_in_child(const struct kept_secret *secret, int result)
{
    struct outcome outcome = { 0 };
    struct buf value = { 0 };
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signals_reset();
    fd_close_others((int[]){ result, secret->egress->config.context->state->fd }, 2);
    struct error err;
    if (fetch(secret, &value, &outcome.stale_at, &err) < 0)
        outcome.failure = err;
    outcome.len = value.len;
    if (fd_write_all(result, &outcome, sizeof outcome) == 0 && outcome.failure.code == 0)
        fd_write_all(result, value.data, value.len);
    _exit(0);
}

static int start_fetch(struct kept_secret *secret, struct error *err)
{
    AUTO_CLOSE int write_end = -1;
    if (fd_pipe(&secret->result, &write_end) == 0 && (secret->fetcher = fork()) == 0)
        fetch_in_child(secret, write_end);
    if (secret->fetcher > 0)
        secret->fetched = event_new(secret->egress->config.context->loop, secret->result, EV_READ,
                                    on_fetched, secret);
    if (secret->fetched && event_add(secret->fetched, NULL) == 0)
        return 0;
    end_fetch(secret);
    secret->stale_at = 1;
    return fail(err, -EAGAIN, "cannot start a process to fetch the secret %s", secret->name);
}

int secret_provide(struct egress *egress, const char *name, struct kept_secret **awaited,
                   struct error *err)
{
    struct kept_secret *secret = kept_secret(egress, name);
    if (!secret)
        return fail_memory(err);
    uint64_t generation = vault_generation(egress->config.context->state);
    /* A fetch in progress may be for an entry that has been replaced or removed since. */
    if (secret->generation != generation)
        end_fetch(secret);
    if (!secret->fetcher) {
        if (secret->value.data && secret->generation == generation &&
            (secret->stale_at == 0 || time(NULL) < secret->stale_at))
            return send_to_broker(secret, err);
        secret->generation = generation;
        TRY(start_fetch(secret, err));
    }
    *awaited = secret;
    return 0;
}

void secrets_free(struct egress *egress)
{
    for (struct kept_secret *secret = LIST_FIRST(&egress->secrets), *next; secret; secret = next) {
        next = LIST_NEXT(secret, entry);
        end_fetch(secret);
        locked_free(&secret->value);
        free(secret->name);
        free(secret);
    }
}
