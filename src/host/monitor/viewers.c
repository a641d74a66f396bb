#include "host/monitor/viewers.h"

#include "host/state/output_log.h"

#include <sys/param.h>

#define VIEWERS_MAX 16

struct viewer {
    struct stream *stdio[3];
    bool present;
    bool is_foreground;
};

struct viewers {
    struct event_base *loop;
    struct output_log log;
    struct stream *job[3];
    bool connected;
    struct viewer viewers[VIEWERS_MAX];
    void (*on_delivered)(void *owner);
    void *owner;
};

#define FOR_VIEWERS(viewer, viewers) \
    for ((viewer) = (viewers)->viewers; (viewer) < (viewers)->viewers + VIEWERS_MAX; (viewer)++)

static void pass_input(struct viewers *viewers, struct viewer *viewer)
{
    if (!viewer->stdio[0] || !viewers->job[0])
        return;
    stream_move(viewer->stdio[0], viewers->job[0]);
    if (!stream_exhausted(viewer->stdio[0]) && !viewers->job[0]->output_refused)
        return;
    stream_close(&viewer->stdio[0]);
    if (viewer->is_foreground)
        stream_close(&viewers->job[0]);
}

/* The slowest viewer sets the pace. */
static size_t room_for_output(struct viewers *viewers, int fd)
{
    size_t room = STREAM_WINDOW;
    struct viewer *viewer;
    FOR_VIEWERS(viewer, viewers) {
        if (viewer->stdio[fd] && viewer->stdio[fd]->output_refused) {
            stream_close(&viewer->stdio[fd]);
            if (viewer->is_foreground)
                stream_close(&viewers->job[fd]);
        }
        if (viewer->stdio[fd])
            room = MIN(room, stream_room(viewer->stdio[fd]));
    }
    return room;
}

static void pass_output(struct viewers *viewers, int fd)
{
    size_t room = room_for_output(viewers, fd);
    while (viewers->job[fd] && room > 0 && evbuffer_get_length(viewers->job[fd]->input) > 0) {
        struct evbuffer *output = viewers->job[fd]->input;
        size_t len = MIN(room, MAX(evbuffer_get_contiguous_space(output), 1));
        const void *bytes = evbuffer_pullup(output, (ssize_t)len);
        output_log_append(&viewers->log, fd, bytes, len);
        struct viewer *viewer;
        FOR_VIEWERS(viewer, viewers)
            if (viewer->stdio[fd] && evbuffer_add(viewer->stdio[fd]->output, bytes, len) < 0)
                stream_abort(&viewer->stdio[fd]);
        evbuffer_drain(output, len);
        room -= len;
    }
    if (viewers->job[fd] && stream_exhausted(viewers->job[fd]))
        stream_close(&viewers->job[fd]);
}

bool viewers_owe(const struct viewers *viewers, const struct viewer *viewer)
{
    for (int fd = 1; viewer && fd < 3; fd++)
        if (viewer->stdio[fd] &&
            (viewers->job[fd] || evbuffer_get_length(viewer->stdio[fd]->output) > 0))
            return true;
    return false;
}

bool viewers_have_all(const struct viewers *viewers)
{
    const struct viewer *viewer;
    FOR_VIEWERS(viewer, viewers)
        if (viewers_owe(viewers, viewer))
            return false;
    return viewers->connected && !viewers->job[1] && !viewers->job[2];
}

static void on_change(void *context)
{
    struct viewers *viewers = context;
    struct viewer *viewer;
    FOR_VIEWERS(viewer, viewers)
        pass_input(viewers, viewer);
    pass_output(viewers, STDOUT_FILENO);
    pass_output(viewers, STDERR_FILENO);
    if (viewers_have_all(viewers))
        viewers->on_delivered(viewers->owner);
}

int viewers_new(struct event_base *loop, const struct box *box, void (*on_delivered)(void *owner),
                void *owner, struct viewers **viewers, struct error *err)
{
    *viewers = malloc(sizeof **viewers);
    if (!*viewers)
        return fail_memory(err);
    **viewers = (struct viewers){ loop, .on_delivered = on_delivered, owner };
    return output_log_create(box, &(*viewers)->log, err);
}

void viewers_connect(struct viewers *viewers, struct stream *stdio[3])
{
    for (int fd = 0; fd < 3; fd++) {
        viewers->job[fd] = take_ptr(&stdio[fd]);
        stream_watch(viewers->job[fd], on_change, viewers);
    }
    viewers->job[STDIN_FILENO]->patient = true;
    viewers->connected = true;
}

void viewers_log(struct viewers *viewers, const char *text)
{
    AUTO_BUF struct buf line = { 0 };
    if (viewers && buf_printf(&line, "cordon: %s\n", text) == 0)
        output_log_append(&viewers->log, STDERR_FILENO, line.data, line.len);
}

struct viewer *viewers_add(struct viewers *viewers, int fds[3], bool is_foreground)
{
    struct viewer arriving = { .present = true, .is_foreground = is_foreground }, *viewer;
    for (int fd = 0; fd < 3; fd++) {
        arriving.stdio[fd] =
            stream_from_fd(viewers->loop, take_fd(&fds[fd]), fd ? STREAM_WRITES : STREAM_READS);
        if (arriving.stdio[fd])
            stream_watch(arriving.stdio[fd], on_change, viewers);
    }
    FOR_VIEWERS(viewer, viewers) {
        if (!viewer->present && arriving.stdio[0] && arriving.stdio[1] && arriving.stdio[2]) {
            *viewer = arriving;
            return viewer;
        }
    }
    viewers_remove(viewers, &arriving);
    return NULL;
}

void viewers_remove(struct viewers *viewers, struct viewer *viewer)
{
    for (int fd = 0; fd < 3; fd++) {
        if (viewer->stdio[fd])
            stream_refuse_output(viewer->stdio[fd]);
        stream_close(&viewer->stdio[fd]);
        /* This viewer may have been the slowest, which the output was waiting for. */
        if (viewer->present && viewers->job[fd])
            stream_poke(viewers->job[fd]);
    }
    if (viewer->present && viewers_have_all(viewers))
        viewers->on_delivered(viewers->owner);
    viewer->present = false;
}

void viewers_free(struct viewers **owned)
{
    struct viewers *viewers = take_ptr(owned);
    if (!viewers)
        return;
    struct viewer *viewer;
    FOR_VIEWERS(viewer, viewers)
        viewers_remove(viewers, viewer);
    for (int fd = 0; fd < 3; fd++)
        stream_close(&viewers->job[fd]);
    close_fd(&viewers->log.fd);
    free(viewers);
}
