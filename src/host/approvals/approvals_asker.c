/* Connections from `cordon request` and `cordon mcp`. They can ask, and hear the answer. */
#include "host/approvals/approvals_internal.h"
#include "lib/base/text.h"

#include <sys/param.h>

#define ASKERS_MAX 256

struct asker {
    LIST_ENTRY(asker) entry;
    struct approvals *approvals;
    struct stream *stream;
    char awaited[REQUEST_ID_LENGTH + 1]; /* "" until it has asked */
};

static void asker_end(struct asker *asker)
{
    LIST_REMOVE(asker, entry);
    asker->approvals->asker_count--;
    stream_close(&asker->stream);
    free(asker);
}

/* If this fails, the asker sees the stream end without an answer, which means no. */
static void send_reply(struct stream *stream, const struct reply *reply)
{
    AUTO_BUF struct buf message = { 0 };
    if (reply_encode(reply, &message) == 0)
        evbuffer_add(stream->output, message.data, message.len);
}

static void send_answer(struct stream *stream, const struct answer *answer)
{
    send_reply(stream, &(struct reply){ answer->approved ? REPLY_APPROVED : REPLY_REFUSED,
                                        answer->id, answer->text, answer->placeholder.text });
}

static int find_or_hold(struct approvals *approvals, const struct request *request,
                        struct held **held, struct error *err)
{
    if (request->kind == REQUEST_STATUS) {
        *held = approvals_find(approvals, request->subject);
        return *held ? 0 : fail(err, -EINVAL, "this box has made no such request lately");
    }
    AUTO_JSON *grant = NULL;
    TRY(grant_from_request(request, &grant, err));
    const struct monitor_context *context = approvals->context;
    if (request->kind == REQUEST_SUDO)
        TRY(grant_try((struct grant_site){ 0 }, grant, "", SCOPE_BOX, context->policy, err));
    return approvals_hold(approvals, &(struct hold_request){ .grant = grant, .why = request->why },
                          held, err);
}

static void reply_to(struct asker *asker, const struct request *request)
{
    struct approvals *approvals = asker->approvals;
    const struct answer *answer =
        request->kind == REQUEST_STATUS ? approvals_find_answer(approvals, request->subject) : NULL;
    struct held *held;
    struct error err;
    if (answer) {
        send_answer(asker->stream, answer);
    } else if (find_or_hold(approvals, request, &held, &err) < 0) {
        enum reply_state state = err.code == -EINVAL ? REPLY_INVALID : REPLY_REFUSED;
        send_reply(asker->stream, &(struct reply){ state, "", err.text, "" });
    } else {
        /* Not the summary, which may speak of the host's files. */
        const struct placeholder placeholder =
            grant_placeholder(approvals->context->box, held->grant);
        send_reply(asker->stream,
                   &(struct reply){ REPLY_HELD, held->id, "held until a person answers",
                                    placeholder.text });
        if (request->wait)
            memcpy(asker->awaited, held->id, sizeof asker->awaited);
    }
}

static void on_change(void *owner)
{
    struct asker *asker = owner;
    struct stream *stream = asker->stream;
    size_t len = MIN(evbuffer_get_length(stream->input), REQUEST_MESSAGE_MAX + sizeof(uint32_t));
    if (asker->awaited[0]) {
        if (len > 0 || stream->input_ended)
            asker_end(asker);
        return;
    }
    struct request request;
    int size = request_parse(evbuffer_pullup(stream->input, (ssize_t)len), len, &request);
    if (size == 0 && !stream->input_ended)
        return;
    if (size > 0) {
        reply_to(asker, &request);
        evbuffer_drain(stream->input, (size_t)size);
    } else {
        send_reply(stream, &(struct reply){ REPLY_INVALID, "", "the request cannot be read", "" });
    }
    if (!asker->awaited[0])
        asker_end(asker);
}

void approvals_serve(struct approvals *approvals, struct stream *stream)
{
    struct asker *asker = approvals->asker_count < ASKERS_MAX ? calloc(1, sizeof *asker) : NULL;
    if (!asker) {
        send_reply(stream,
                   &(struct reply){ REPLY_REFUSED, "",
                                    "too many programs in this box are asking at once", "" });
        stream_close(&stream);
        return;
    }
    *asker = (struct asker){ .approvals = approvals, .stream = stream };
    LIST_INSERT_HEAD(&approvals->askers, asker, entry);
    approvals->asker_count++;
    stream_watch(stream, on_change, asker);
}

void askers_settle(struct approvals *approvals, const struct answer *answer)
{
    for (struct asker *asker = LIST_FIRST(&approvals->askers), *next; asker; asker = next) {
        next = LIST_NEXT(asker, entry);
        if (text_equal(asker->awaited, answer->id)) {
            send_answer(asker->stream, answer);
            asker_end(asker);
        }
    }
}

void askers_forget(struct approvals *approvals)
{
    for (struct asker *asker = LIST_FIRST(&approvals->askers), *next; asker; asker = next) {
        next = LIST_NEXT(asker, entry);
        asker_end(asker);
    }
}
