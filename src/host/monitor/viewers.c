#include "host/monitor/viewers.h"

#include "host/control/terminal_filter.h"
#include "host/state/output_log.h"
#include "lib/link/control.h"

#include <string.h>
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
    unsigned terminal;
    struct terminal_filter screen; /* follows the job's terminal */
    struct buf title;              /* the sequence that shows a message there, or empty */
    struct buf owed;               /* sequences that wait for the job to finish one of its own */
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

/* A viewer that has stalled misses it, so that its queue stays bounded. */
static void send_own_text(const struct viewer *viewer, int fd, const struct buf *text)
{
    struct stream *stream = viewer->stdio[fd];
    if (stream && text->len > 0 && evbuffer_get_length(stream->output) < 2 * STREAM_WINDOW)
        evbuffer_add(stream->output, text->data, text->len);
}

/* An agent sets the title many times a second, so a message is put back after each. */
static void send_owed(struct viewers *viewers)
{
    if (viewers->screen.held_len > 0)
        return;
    if (viewers->screen.has_set_title)
        buf_add_text(&viewers->owed, buf_text(&viewers->title));
    viewers->screen.has_set_title = false;
    struct viewer *viewer;
    FOR_VIEWERS(viewer, viewers)
        send_own_text(viewer, STDOUT_FILENO, &viewers->owed);
    buf_reset(&viewers->owed);
}

static void show_in_title(struct viewers *viewers, const char *line)
{
    if (line)
        buf_printf(&viewers->owed, "%s\a", viewers->title.len > 0 ? "" : SAVE_TITLE);
    else if (viewers->title.len > 0)
        buf_add_text(&viewers->owed, RESTORE_TITLE);
    buf_reset(&viewers->title);
    if (line)
        buf_printf(&viewers->title, "\033]2;%.*s\a", (int)MIN(strcspn(line, "\t\n"), KIB), line);
    viewers->screen.has_set_title = true;
    send_owed(viewers);
}

void viewers_notify(void *context, const char *line, bool is_news)
{
    struct viewers *viewers = context;
    bool shares_screen = viewers->terminal & TERMINAL_ERRORS;
    if (!line || (shares_screen && terminal_filter_is_drawing(&viewers->screen))) {
        if (is_news)
            show_in_title(viewers, line);
        return;
    }
    AUTO_BUF struct buf text = { 0 };
    buf_printf(&text, "%s%s", line, shares_screen ? "\r\n" : "\n");
    struct viewer *viewer;
    FOR_VIEWERS(viewer, viewers)
        send_own_text(viewer, STDERR_FILENO, &text);
}

static void follow_screen(struct viewers *viewers, const char *bytes, size_t len)
{
    AUTO_BUF struct buf unused = { 0 };
    terminal_filter_feed(&viewers->screen, bytes, len, &unused);
    send_owed(viewers);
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
        if (fd == STDOUT_FILENO && (viewers->terminal & TERMINAL_OUTPUT))
            follow_screen(viewers, bytes, len);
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
    **viewers =
        (struct viewers){ loop, .owed.limit = STREAM_WINDOW, .on_delivered = on_delivered, owner };
    return output_log_create(box, &(*viewers)->log, err);
}

void viewers_connect(struct viewers *viewers, struct stream *stdio[3], unsigned terminal)
{
    viewers->terminal = terminal;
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

/* A redraw brings back the text on the screen, but not the terminal's modes. */
static void catch_up(const struct viewers *viewers, const struct viewer *viewer)
{
    AUTO_BUF struct buf text = { 0 };
    terminal_filter_put_modes(&viewers->screen, &text);
    if (viewers->title.len > 0)
        buf_printf(&text, SAVE_TITLE "\a%s", viewers->title.data);
    send_own_text(viewer, STDOUT_FILENO, &text);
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
            catch_up(viewers, viewer);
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
    buf_free(&viewers->title);
    buf_free(&viewers->owed);
    free(viewers);
}
