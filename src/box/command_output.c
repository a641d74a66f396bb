#include "box/command_output.h"

#include <poll.h>

/* A pipe and a stream together buffer less than this. Any more came after the command ended. */
#define BUFFERED_MAX (2 * MIB)

static const struct timeval quiet_check = { .tv_usec = 50000 };

struct command_output {
    int fd;
    struct stream *source;
    struct stream *sink;
    struct event *timer;
    bool finishing;
    size_t moved_since;
};

static void free_if_done(struct command_output *output)
{
    if (!output->finishing || output->source)
        return;
    event_free(output->timer);
    free(output);
}

static void on_change(void *context)
{
    struct command_output *output = context;
    if (!output->sink)
        evbuffer_drain(output->source->input, SIZE_MAX);
    else if (!output->sink->output_refused)
        output->moved_since += stream_move(output->source, output->sink);
    /* If the reader has gone, closing the source gives the command a SIGPIPE. */
    if (stream_exhausted(output->source) || (output->sink && output->sink->output_refused))
        stream_close(&output->source);
    if (!output->source || (output->finishing && output->moved_since > BUFFERED_MAX))
        stream_close(&output->sink);
    free_if_done(output);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    struct command_output *output = context;
    struct pollfd unread = { .fd = output->fd, .events = POLLIN };
    if (evbuffer_get_length(output->source->input) == 0 && poll(&unread, 1, 0) == 0)
        stream_close(&output->sink);
    if (output->sink)
        event_add(output->timer, &quiet_check);
}

struct command_output *command_output_new(struct event_base *loop, int fd, struct stream *sink)
{
    struct stream *source = stream_from_fd(loop, fd, STREAM_READS);
    struct command_output *output = source ? malloc(sizeof *output) : NULL;
    struct event *timer = output ? evtimer_new(loop, on_timer, output) : NULL;
    if (!timer) {
        stream_abort(&source);
        stream_abort(&sink);
        free(output);
        return NULL;
    }
    *output = (struct command_output){ fd, source, sink, timer };
    stream_watch(source, on_change, output);
    if (sink) {
        sink->patient = true;
        stream_watch(sink, on_change, output);
    }
    return output;
}

void command_output_say(struct command_output *output, const char *text)
{
    if (output && output->sink)
        evbuffer_add_printf(output->sink->output, "cordon: %s\r\n", text);
}

void command_output_finish(struct command_output *output)
{
    if (!output)
        return;
    output->finishing = true;
    output->moved_since = 0;
    event_add(output->timer, &quiet_check);
    free_if_done(output);
}
