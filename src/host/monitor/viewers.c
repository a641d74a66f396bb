#include "host/monitor/viewers.h"

#include "host/state/output_log.h"

#include <sys/param.h>

#define VIEWERS_MAX 16

struct viewer {
    struct stream *stdio[3];
    bool present;
    bool stands_in;
};

struct audience {
    struct event_base *loop;
    struct output_log log;
    struct stream *job[3];
    bool connected;
    struct viewer viewers[VIEWERS_MAX];
    void (*on_delivered)(void *owner);
    void *owner;
};

#define FOR_VIEWERS(viewer, audience) \
    for ((viewer) = (audience)->viewers; (viewer) < (audience)->viewers + VIEWERS_MAX; (viewer)++)

static void pass_input(struct audience *audience, struct viewer *viewer)
{
    if (!viewer->stdio[0] || !audience->job[0])
        return;
    stream_move(viewer->stdio[0], audience->job[0]);
    if (!stream_exhausted(viewer->stdio[0]) && !audience->job[0]->output_refused)
        return;
    stream_close(&viewer->stdio[0]);
    if (viewer->stands_in)
        stream_close(&audience->job[0]);
}

/* The slowest viewer sets the pace. */
static size_t room_for_output(struct audience *audience, int fd)
{
    size_t room = STREAM_WINDOW;
    struct viewer *viewer;
    FOR_VIEWERS(viewer, audience) {
        if (viewer->stdio[fd] && viewer->stdio[fd]->output_refused) {
            stream_close(&viewer->stdio[fd]);
            if (viewer->stands_in)
                stream_close(&audience->job[fd]);
        }
        if (viewer->stdio[fd])
            room = MIN(room, stream_room(viewer->stdio[fd]));
    }
    return room;
}

static void pass_output(struct audience *audience, int fd)
{
    size_t room = room_for_output(audience, fd);
    while (audience->job[fd] && room > 0 && evbuffer_get_length(audience->job[fd]->input) > 0) {
        struct evbuffer *output = audience->job[fd]->input;
        size_t len = MIN(room, MAX(evbuffer_get_contiguous_space(output), 1));
        const void *bytes = evbuffer_pullup(output, (ssize_t)len);
        output_log_append(&audience->log, fd, bytes, len);
        struct viewer *viewer;
        FOR_VIEWERS(viewer, audience)
            if (viewer->stdio[fd] && evbuffer_add(viewer->stdio[fd]->output, bytes, len) < 0)
                stream_abort(&viewer->stdio[fd]);
        evbuffer_drain(output, len);
        room -= len;
    }
    if (audience->job[fd] && stream_exhausted(audience->job[fd]))
        stream_close(&audience->job[fd]);
}

bool audience_owes(const struct audience *audience, const struct viewer *viewer)
{
    for (int fd = 1; viewer && fd < 3; fd++)
        if (viewer->stdio[fd] &&
            (audience->job[fd] || evbuffer_get_length(viewer->stdio[fd]->output) > 0))
            return true;
    return false;
}

bool audience_has_all(const struct audience *audience)
{
    const struct viewer *viewer;
    FOR_VIEWERS(viewer, audience)
        if (audience_owes(audience, viewer))
            return false;
    return audience->connected && !audience->job[1] && !audience->job[2];
}

static void on_change(void *context)
{
    struct audience *audience = context;
    struct viewer *viewer;
    FOR_VIEWERS(viewer, audience)
        pass_input(audience, viewer);
    pass_output(audience, STDOUT_FILENO);
    pass_output(audience, STDERR_FILENO);
    if (audience_has_all(audience))
        audience->on_delivered(audience->owner);
}

int audience_new(struct event_base *loop, const struct box *box, void (*on_delivered)(void *owner),
                 void *owner, struct audience **audience, struct error *err)
{
    *audience = malloc(sizeof **audience);
    if (!*audience)
        return fail_memory(err);
    **audience = (struct audience){ loop, .on_delivered = on_delivered, owner };
    return output_log_create(box, &(*audience)->log, err);
}

void audience_connect(struct audience *audience, struct stream *stdio[3])
{
    for (int fd = 0; fd < 3; fd++) {
        audience->job[fd] = take_ptr(&stdio[fd]);
        stream_watch(audience->job[fd], on_change, audience);
    }
    audience->job[STDIN_FILENO]->patient = true;
    audience->connected = true;
}

void audience_log(struct audience *audience, const char *text)
{
    AUTO_BUF struct buf line = { 0 };
    if (audience && buf_printf(&line, "cordon: %s\n", text) == 0)
        output_log_append(&audience->log, STDERR_FILENO, line.data, line.len);
}

struct viewer *audience_admit(struct audience *audience, int fds[3], bool stands_in)
{
    struct viewer arriving = { .present = true, .stands_in = stands_in }, *viewer;
    for (int fd = 0; fd < 3; fd++) {
        arriving.stdio[fd] =
            stream_from_fd(audience->loop, take_fd(&fds[fd]), fd ? STREAM_WRITES : STREAM_READS);
        if (arriving.stdio[fd])
            stream_watch(arriving.stdio[fd], on_change, audience);
    }
    FOR_VIEWERS(viewer, audience) {
        if (!viewer->present && arriving.stdio[0] && arriving.stdio[1] && arriving.stdio[2]) {
            *viewer = arriving;
            return viewer;
        }
    }
    audience_dismiss(audience, &arriving);
    return NULL;
}

void audience_dismiss(struct audience *audience, struct viewer *viewer)
{
    for (int fd = 0; fd < 3; fd++) {
        if (viewer->stdio[fd])
            stream_refuse_output(viewer->stdio[fd]);
        stream_close(&viewer->stdio[fd]);
        /* It may have been what held the others up. */
        if (viewer->present && audience->job[fd])
            stream_poke(audience->job[fd]);
    }
    if (viewer->present && audience_has_all(audience))
        audience->on_delivered(audience->owner);
    viewer->present = false;
}

void audience_free(struct audience **owned)
{
    struct audience *audience = take_ptr(owned);
    if (!audience)
        return;
    struct viewer *viewer;
    FOR_VIEWERS(viewer, audience)
        audience_dismiss(audience, viewer);
    for (int fd = 0; fd < 3; fd++)
        stream_close(&audience->job[fd]);
    close_fd(&audience->log.fd);
    free(audience);
}
