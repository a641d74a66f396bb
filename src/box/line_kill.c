#include "box/line_kill.h"

#include <sys/param.h>
#include <termios.h>

#define LINE_LEN_MAX 4096

struct key_relay {
    struct stream *keys;
    struct stream *terminal;
    int terminal_fd;
    size_t line_len; /* may be too high, which is harmless: extra backspaces do nothing */
};

/* A program that edits the line itself, such as a shell, gets the key as it is. */
static void pass_key(struct key_relay *relay, unsigned char key)
{
    struct termios modes;
    struct evbuffer *out = relay->terminal->output;
    if (key > 0 && key < ' ' && tcgetattr(relay->terminal_fd, &modes) == 0 &&
        modes.c_lflag & ICANON && key == modes.c_cc[VKILL]) {
        for (; relay->line_len > 0; relay->line_len--)
            evbuffer_add(out, &modes.c_cc[VERASE], 1);
        return;
    }
    evbuffer_add(out, &key, 1);
    relay->line_len = key == '\r' || key == '\n' ? 0 : MIN(relay->line_len + 1, LINE_LEN_MAX);
}

static void on_change(void *context)
{
    struct key_relay *relay = context;
    unsigned char key;
    while (!relay->terminal->output_refused && stream_room(relay->terminal) > 0 &&
           evbuffer_remove(relay->keys->input, &key, 1) == 1)
        pass_key(relay, key);
    if (!relay->terminal->output_refused && !stream_exhausted(relay->keys))
        return;
    stream_close(&relay->keys);
    stream_close(&relay->terminal);
    free(relay);
}

void line_kill_relay(struct event_base *loop, struct stream *keys, int terminal)
{
    struct stream *sink = stream_from_fd(loop, terminal, STREAM_WRITES);
    struct key_relay *relay = sink ? malloc(sizeof *relay) : NULL;
    if (!relay) {
        stream_abort(&keys);
        stream_abort(&sink);
        return;
    }
    *relay = (struct key_relay){ keys, sink, terminal };
    stream_finish(keys);
    stream_watch(keys, on_change, relay);
    stream_watch(sink, on_change, relay);
}
