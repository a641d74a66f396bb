/* The approval requests of boxes on nodes. `cordon pending` reads them from a file, so that it need
 * not wait for a transfer. A person's answer arrives on the batch's control socket. */
#include "host/control/control.h"
#include "host/control/requests.h"
#include "lib/base/text.h"
#include "lib/link/request.h"
#include "services/fleet/follow.h"

#include <poll.h>
#include <sys/socket.h>

#define NODE_REQUESTS_MAX 1000

static bool is_request_id(const char *id)
{
    return strlen(id) == REQUEST_ID_LENGTH && !id[strspn(id, "0123456789abcdef")];
}

/* This host fills in the box, the workspace and the node; other fields are the node's claims. */
static json_t *check_request(const struct batch *batch, const struct remote *remote,
                             json_t *request)
{
    const char *id, *kind, *summary, *time;
    json_int_t number, left;
    if (json_unpack(request, "{s:s, s:s, s:s, s:s, s:I, s:I}", "id", &id, "kind", &kind, "summary",
                    &summary, "time", &time, "task", &number, "seconds_left", &left) < 0 ||
        !is_request_id(id) || number < 0 || (size_t)number >= batch->job.count || left < 0 ||
        left > UINT32_MAX)
        return NULL;
    const struct task *task = &batch->tasks[number];
    if (!task->placement || !text_equal(task->placement->node, remote->id))
        return NULL;
    return json_pack(
        "{s:s, s:s, s:s, s:s, s:s?, s:O, s:o, s:O?, s:s, s:I}", "id", id, "box", task->name, "kind",
        kind, "summary", summary, "why", json_text_at(request, "why"), "workspace",
        json_object_get(batch->record, "workspace"), "node", json_lossy(remote->name), "grant",
        json_object_get(request, "grant"), "time", time, "seconds_left", left);
}

void remote_requests_keep(const struct batch *batch, struct remote *remote, const json_t *requests)
{
    remote->requests = json_array();
    for (size_t i = 0; i < json_array_size(requests) && i < NODE_REQUESTS_MAX; i++)
        json_array_append_new(remote->requests,
                              check_request(batch, remote, json_array_get(requests, i)));
}

static void publish(struct follower *follower)
{
    AUTO_JSON *all = json_array();
    for (size_t i = 0; i < follower->remote_count; i++)
        json_array_extend(all, follower->remotes[i].requests);
    AUTO_JSON *listing = json_pack("{s:O}", "pending", all);
    if (!json_equal(listing, follower->listed) &&
        json_write_file(follower->batch->folder.fd, BATCH_REQUESTS, listing, SURVIVES_KILL,
                        &(struct error){ 0 }) == 0) {
        json_decref(follower->listed);
        follower->listed = take_ptr(&listing);
    }
}

static int send_answer(struct remote *remote, size_t index, const json_t *answer, json_t **answered,
                       struct error *err)
{
    const char *scope = json_text_at(answer, "scope");
    if (scope && text_equal(scope, "always"))
        return fail(err, -EINVAL,
                    "a box on a node can be granted something only for itself; put "
                    "it in the policy for later batches");
    AUTO_JSON *reply = NULL;
    int result = channel_call(&remote->channel,
                              json_pack("{s:s, s:s, s:s*, s:s*}", "op", "answer", "id",
                                        json_text_at(answer, "id"), "scope", scope, "why",
                                        json_text_at(answer, "why")),
                              &reply, err);
    if (result < 0 && result != -EREMOTE)
        channel_close(&remote->channel);
    if (result < 0)
        return fail_within(err, "%s", remote->name);
    *answered = json_copy(json_array_get(remote->requests, index));
    json_array_remove(remote->requests, index);
    json_t *outcome = json_string(json_text_at(reply, "answer") ?: "answered");
    return json_object_set_new(*answered, "answer", outcome) < 0 ? fail_memory(err) : 0;
}

static int deliver(struct follower *follower, const json_t *answer, json_t **answered,
                   struct error *err)
{
    const char *id = json_text_or_empty(answer, "id");
    for (size_t r = 0; r < follower->remote_count; r++) {
        struct remote *remote = &follower->remotes[r];
        for (size_t i = 0; remote->channel.transport && i < json_array_size(remote->requests); i++)
            if (text_equal(json_text_at(json_array_get(remote->requests, i), "id"), id))
                return send_answer(remote, i, answer, answered, err);
    }
    return fail(err, -ENOENT, "request %s is held no longer, or its node is out of reach", id);
}

void remote_requests_serve(struct follower *follower, int wait_ms)
{
    static const struct timeval timeout = { .tv_sec = 5 };
    publish(follower);
    struct pollfd listener = { .fd = follower->listener, .events = POLLIN };
    AUTO_CLOSE int client = poll(&listener, 1, wait_ms) > 0
                                ? accept4(follower->listener, NULL, NULL, SOCK_CLOEXEC)
                                : -1;
    AUTO_JSON *answer = NULL, *reply = NULL;
    struct error err;
    if (client < 0 || setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) < 0 ||
        control_receive(client, &answer, &err) < 0)
        return;
    AUTO_JSON *refusal =
        deliver(follower, answer, &reply, &err) < 0
            ? json_pack("{s:o, s:i}", "error", json_lossy(err.text), "code", err.code)
            : NULL;
    publish(follower);
    control_send(client, refusal ?: reply, NULL, 0, &err);
}
