#include "control/requests.h"

#include "base/text.h"
#include "control/control.h"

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

int requests_list(const struct state *state, json_t **requests, struct strlist *silent,
                  struct error *err)
{
    AUTO(box_list_free) struct box_list list = { 0 };
    TRY(box_list(state, &list, err));
    AUTO_JSON *all = json_array();
    for (size_t b = 0; b < list.count; b++) {
        AUTO_JSON *reply = NULL;
        if (ask_pending(&list.boxes[b], &reply) == -ETIMEDOUT && silent)
            strlist_add(silent, list.boxes[b].name);
        const json_t *held = json_object_get(reply, "pending");
        for (size_t i = 0; i < json_array_size(held); i++)
            if (insert_by_time(all, json_array_get(held, i)) < 0)
                return fail_memory(err);
    }
    *requests = take_ptr(&all);
    return *requests ? 0 : fail_memory(err);
}

/* Only a whole id will do: a prefix might by now belong to a request that the person never saw. */
static int find_holder(const struct state *state, const char *id, struct box *box,
                       struct error *err)
{
    AUTO_JSON *requests = NULL;
    TRY(requests_list(state, &requests, NULL, err));
    const char *holder = NULL;
    for (size_t i = 0; i < json_array_size(requests); i++) {
        const json_t *request = json_array_get(requests, i);
        if (!text_equal(json_text_at(request, "id"), id))
            continue;
        if (holder)
            return fail(err, -EEXIST, "two boxes hold a request %s; let both run out", id);
        holder = json_text_at(request, "box");
    }
    if (!holder)
        return fail(err, -ENOENT,
                    "no request '%s' is held: it was answered, its time ran out or its box "
                    "stopped; `cordon pending` lists those that are",
                    id);
    return box_find_named(state, holder, box, err);
}

static int answer(const struct state *state, const char *id, json_t *message, json_t **answered,
                  struct error *err)
{
    AUTO_JSON *owned = message;
    AUTO(box_close) struct box box = BOX_INIT;
    TRY(find_holder(state, id, &box, err));
    if (json_object_set_new(owned, "id", json_string(id)) < 0)
        return fail_memory(err);
    return control_call(&box, take_ptr(&owned), answered, err);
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
