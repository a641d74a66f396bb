#include "host/control/requests.h"

#include "host/control/control.h"
#include "lib/base/folder.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#include <poll.h>

/* One box must not hold up the others' requests. */
#define LISTING_PATIENCE_MS 3000

static int ask_pending(const struct box *box, json_t **reply)
{
    AUTO_CLOSE int fd = control_try_connect(box);
    TRY(fd);
    AUTO_JSON *request = json_pack("{s:s}", "op", "pending");
    TRY(control_send(fd, request, NULL, 0, NULL));
    struct pollfd replied = { .fd = fd, .events = POLLIN };
    return poll(&replied, 1, LISTING_PATIENCE_MS) > 0 ? control_receive(fd, reply, NULL)
                                                      : -ETIMEDOUT;
}

static int insert_by_time(json_t *requests, json_t *request)
{
    const char *time = json_text_at(request, "time");
    size_t place = json_array_size(requests);
    if (!time)
        return -EBADMSG;
    while (place > 0 && strcmp(json_text_at(json_array_get(requests, place - 1), "time"), time) > 0)
        place--;
    return json_array_insert(requests, place, request);
}

int batch_each(const struct state *state, box_visitor *visit, void *context, struct error *err)
{
    AUTO_CLOSE int all = open_beneath(state->fd, BATCHES_FOLDER, O_RDONLY | O_DIRECTORY);
    AUTO_STRLIST struct strlist ids = { 0 };
    int result = all < 0 ? all : folder_list(all, &ids);
    if (result < 0 && result != -ENOENT)
        return fail(err, result, "cannot list %s/" BATCHES_FOLDER ": %m", state->path);
    for (size_t i = 0; i < ids.count; i++) {
        AUTO(box_close) struct box batch = BOX_INIT;
        text_copy(batch.id, sizeof batch.id, ids.items[i]);
        text_copy(batch.name, sizeof batch.name, ids.items[i]);
        batch.fd = open_beneath(all, ids.items[i], O_RDONLY | O_DIRECTORY);
        if (batch.fd >= 0)
            TRY(visit(context, &batch, err));
        else if (batch.fd != -ENOENT && batch.fd != -ENOTDIR)
            return fail(err, batch.fd, "cannot open the batch %s: %m", ids.items[i]);
    }
    return 0;
}

/* On a machine that is a node of its own batch, a request is both a box's and the batch's. */
static bool is_listed(const json_t *requests, const json_t *request)
{
    static const char *const keys[] = { "id", "time", "summary" };
    for (size_t i = 0; i < json_array_size(requests); i++) {
        size_t same = 0;
        for (size_t k = 0; k < COUNT(keys); k++)
            same += json_equal(json_object_get(json_array_get(requests, i), keys[k]),
                               json_object_get(request, keys[k]));
        if (same == COUNT(keys))
            return true;
    }
    return false;
}

/* Only a box has a workspace. */
static int held_by(const struct box *holder, json_t **reply)
{
    if (holder->workspace)
        return ask_pending(holder, reply);
    return box_is_running(holder) ? json_read_file(holder->fd, BATCH_REQUESTS, reply, NULL) : 0;
}

struct request_search {
    json_t *requests;
    struct strlist *silent; /* may be NULL */
    const char *id;         /* if not NULL, only this request is listed */
    struct box *holder;     /* with ID, receives the box or batch that holds it */
};

static int add_requests(void *context, struct box *holder, struct error *err)
{
    struct request_search *search = context;
    AUTO_JSON *reply = NULL;
    int result = held_by(holder, &reply);
    if (error_is_shortage(result))
        return fail(err, result, "cannot ask box %s for its requests: %m", holder->name);
    /* These three mean that no monitor listens, so nothing is held. */
    bool is_stopped = result == -ENOENT || result == -ECONNREFUSED || result == -EPIPE;
    if (result < 0 && !is_stopped && search->silent &&
        strlist_add(search->silent, holder->name) < 0)
        return fail_memory(err);
    const json_t *held = json_object_get(reply, "pending");
    for (size_t i = 0; i < json_array_size(held); i++) {
        json_t *request = json_array_get(held, i);
        if (is_listed(search->requests, request) ||
            (search->id && !text_equal(json_text_at(request, "id"), search->id)))
            continue;
        if (insert_by_time(search->requests, request) < 0)
            return fail_memory(err);
        if (search->id)
            box_take(search->holder, holder);
    }
    return 0;
}

static int search_holders(const struct state *state, struct request_search *search,
                          struct error *err)
{
    TRY(box_each(state, add_requests, search, err));
    return batch_each(state, add_requests, search, err);
}

int requests_list(const struct state *state, json_t **requests, struct strlist *silent,
                  struct error *err)
{
    AUTO_JSON *all = json_array();
    TRY(search_holders(state, &(struct request_search){ all, silent }, err));
    *requests = take_ptr(&all);
    return 0;
}

void requests_say_silent(const struct strlist *silent)
{
    for (size_t i = 0; i < silent->count; i++)
        say("box %s does not reply, so its requests are left out; is its `cordon run` suspended?",
            silent->items[i]);
}

/* Only a whole id will do: a prefix might by now belong to a request that the person never saw. */
static int find_holder(const struct state *state, const char *id, struct box *holder,
                       struct error *err)
{
    AUTO_JSON *found = json_array();
    TRY(search_holders(state, &(struct request_search){ found, NULL, id, holder }, err));
    if (json_array_size(found) > 1)
        return fail(err, -EEXIST, "two boxes hold a request %s; let both run out", id);
    if (json_array_size(found) == 0)
        return fail(err, -ENOENT,
                    "no request '%s' is held: it was answered, its time ran out or its box "
                    "stopped; `cordon pending` lists those that are",
                    id);
    return 0;
}

static int answer(const struct state *state, const char *id, json_t *message, json_t **answered,
                  struct error *err)
{
    AUTO_JSON *owned = message;
    AUTO(box_close) struct box holder = BOX_INIT;
    TRY(find_holder(state, id, &holder, err));
    if (json_object_set_new(owned, "id", json_string(id)) < 0)
        return fail_memory(err);
    return control_call(&holder, take_ptr(&owned), answered, err);
}

int request_approve(const struct state *state, const char *id, const char *scope, json_t **answered,
                    struct error *err)
{
    return answer(state, id, json_pack("{s:s, s:s}", "op", "approve", "scope", scope), answered,
                  err);
}

int request_reject(const struct state *state, const char *id, const char *why, json_t **answered,
                   struct error *err)
{
    return answer(state, id, json_pack("{s:s, s:o}", "op", "reject", "why", json_lossy(why)),
                  answered, err);
}
