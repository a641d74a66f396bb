#include "box/line_kill.h"

#include <sys/param.h>
#include <termios.h>

#define LINE_LEN_MAX 4096

struct typing {
    struct stream *keys;
    struct stream *terminal;
    int terminal_fd;
    size_t line_len; /* may be too much: a backspace at a line's start does nothing */
};

/* A program that edits the line itself, such as a shell, gets the key as it is. */
static void pass_key(struct typing *typing, unsigned char key)
{
    struct termios modes;
    struct evbuffer *out = typing->terminal->output;
    if (key > 0 && key < ' ' && tcgetattr(typing->terminal_fd, &modes) == 0 &&
        modes.c_lflag & ICANON && key == modes.c_cc[VKILL]) {
        for (; typing->line_len > 0; typing->line_len--)
            evbuffer_add(out, &modes.c_cc[VERASE], 1);
        return;
    }
    evbuffer_add(out, &key, 1);
    typing->line_len = key == '\r' || key == '\n' ? 0 : MIN(typing->line_len + 1, LINE_LEN_MAX);
}

static void on_change(void *context)
{
    struct typing *typing = context;
    unsigned char key;
    while (!typing->terminal->output_refused && stream_room(typing->terminal) > 0 &&
           evbuffer_remove(typing->keys->input, &key, 1) == 1)
        pass_key(typing, key);
    if (!typing->terminal->output_refused && !stream_exhausted(typing->keys))
        return;
    stream_close(&typing->keys);
    stream_close(&typing->terminal);
    free(typing);
}

void line_kill_relay(struct event_base *loop, struct stream *keys, int terminal)
{
    struct stream *sink = stream_from_fd(loop, terminal, STREAM_WRITES);
    struct typing *typing = sink ? malloc(sizeof *typing) : NULL;
    if (!typing) {
        stream_abort(&keys);
        stream_abort(&sink);
        return;
    }
    *typing = (struct typing){ keys, sink, terminal };
    stream_finish(keys);
    stream_watch(keys, on_change, typing);
    stream_watch(sink, on_change, typing);
}
