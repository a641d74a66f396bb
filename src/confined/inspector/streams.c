#include "confined/inspector/streams.h"

#include "confined/inspector/reply.h"
#include "confined/inspector/request.h"
#include "lib/base/text.h"
#include "lib/http/head.h"
#include "lib/link/inspector.h"
#include "lib/policy/facts.h"

/* The most of a reply that is read before the last of it has been sent on. */
#define PIECE_MAX (64 * KIB)

/* What all streams of one kind hold, beside their links' windows. A stream that would take more is
 * cut. For requests, the broker's own bound is the lower one. */
struct quota {
    size_t used, most;
};
static struct quota for_requests = { .most = 3 * INSPECTED_BODY_MAX };
static struct quota for_replies = { .most = 4 * REPLY_HELD_MAX };

struct job {
    struct stream *stream;
    /* Does what can be done now. Gives 1 once all of its output is queued. */
    int (*step)(struct job *job);
    int result; /* the last step's */
    struct quota *quota;
    size_t held;

    enum protocol protocol;
    char host[HOST_MAX + 1];
    struct http_head *head; /* these two for a request */
    struct evbuffer *body;
    struct reply *reply;
};

/* Gives false if the job has grown past the quota. */
static bool count_held(struct job *job, size_t held)
{
    bool has_grown = held > job->held;
    job->quota->used += held - job->held;
    job->held = held;
    return !has_grown || job->quota->used <= job->quota->most;
}

static size_t measure(const struct job *job)
{
    return evbuffer_get_length(job->stream->output) + (job->reply ? reply_held(job->reply) : 0) +
           (job->body ? evbuffer_get_length(job->body) : 0);
}

static void drop_state(struct job *job)
{
    if (job->head)
        http_head_free(job->head);
    free(take_ptr(&job->head));
    if (job->body)
        evbuffer_free(take_ptr(&job->body));
    reply_free(&job->reply);
}

static void job_free(struct job **job)
{
    if (!*job)
        return;
    drop_state(*job);
    count_held(*job, 0);
    stream_abort(&(*job)->stream);
    free(take_ptr(job));
}

/* The job lasts until its output has been sent, so that the output counts as held. */
static void on_change(void *owner)
{
    struct job *job = owner;
    struct stream *stream = job->stream;
    if (stream->cut || stream->output_refused) {
        evbuffer_drain(stream->output, SIZE_MAX);
        job->result = -EPIPE;
    }
    if (job->result == 0)
        job->result = job->step(job);
    if (!count_held(job, measure(job)))
        job->result = -ENOBUFS;
    if (job->result == 0)
        return;
    drop_state(job);
    count_held(job, measure(job));
    if (job->held > 0)
        return;
    if (job->result == 1)
        stream_finish(stream);
    job_free(&job);
}

static int take_request(struct job *job)
{
    struct stream *stream = job->stream;
    TRY(bytes_move(stream->input, job->body, evbuffer_get_length(stream->input)));
    size_t len = evbuffer_get_length(job->body);
    if (len > INSPECTED_BODY_MAX)
        return -EMSGSIZE;
    if (!stream->input_ended)
        return 0;
    const char *body = len > 0 ? (const char *)evbuffer_pullup(job->body, -1) : "";
    if (!body)
        return -ENOMEM;
    AUTO(facts_free) struct facts facts = { 0 };
    AUTO_BUF struct buf answer = { 0 };
    TRY(request_inspect(job->protocol, job->host, job->head, body, len, &facts));
    TRY(buf_put_facts(&answer, &facts));
    return bytes_add(stream->output, answer.data, answer.len) ?: 1;
}

/* Nothing is read while output waits, so a box that does not read holds up the server. */
static int take_reply(struct job *job)
{
    static char piece[PIECE_MAX];
    struct stream *stream = job->stream;
    while (evbuffer_get_length(stream->output) == 0) {
        if (stream_exhausted(stream))
            return reply_end(job->reply, stream->output) ?: 1;
        int len = evbuffer_remove(stream->input, piece, sizeof piece);
        int result = len > 0 ? reply_read(job->reply, piece, (size_t)len, stream->output) : len;
        if (result != 0 || len == 0)
            return result;
    }
    return 0;
}

static int prepare_request(struct job *job, struct reader *fields)
{
    job->step = take_request;
    job->body = evbuffer_new();
    job->head = calloc(1, sizeof *job->head);
    TRY(job->body && job->head ? reader_request(fields, job->head) : -ENOMEM);
    return reader_finish(fields);
}

static int prepare_reply(struct job *job, struct reader *fields)
{
    job->step = take_reply;
    return reply_new(job->protocol, fields, &job->reply);
}

/* A lack of memory only cuts the stream. Bad fields end the link. */
static int job_start(struct stream **stream, struct reader *fields, struct quota *quota,
                     int (*prepare)(struct job *job, struct reader *fields))
{
    AUTO(job_free) struct job *job = calloc(1, sizeof *job);
    if (!job)
        return 0;
    job->quota = quota;
    job->protocol = reader_u8(fields);
    text_copy(job->host, sizeof job->host, reader_string(fields, HOST_MAX));
    if (job->protocol == PROTOCOL_NONE || job->protocol >= PROTOCOLS)
        return -EBADMSG;
    int result = prepare(job, fields);
    if (result < 0)
        return result == -ENOMEM ? 0 : result;
    job->stream = take_ptr(stream);
    stream_watch(job->stream, on_change, job);
    job = NULL;
    return 0;
}

static int on_request(void *owner, struct stream **stream, struct reader *fields)
{
    return job_start(stream, fields, &for_requests, prepare_request);
}

static int on_reply(void *owner, struct stream **stream, struct reader *fields)
{
    return job_start(stream, fields, &for_replies, prepare_reply);
}

const struct link_handler inspector_handlers[] = {
    { INSPECT_REQUEST, IN_ANY_STATE, .on_stream = on_request },
    { INSPECT_REPLY, IN_ANY_STATE, .on_stream = on_reply },
    { 0 },
};
