#include "lib/wire/relay.h"

struct relay {
    struct stream *ends[2];
    void (*on_done)(void *owner, bool was_cut);
    void *owner;
};

/* Gives true when this direction is over. */
static bool forward(struct stream *from, struct stream *to)
{
    if (to->output_refused)
        return true;
    stream_move(from, to);
    if (stream_exhausted(from) && !from->cut)
        stream_finish(to);
    return stream_exhausted(from) && evbuffer_get_length(to->output) == 0;
}

static void on_change(void *context)
{
    struct relay *relay = context;
    struct stream **ends = relay->ends;
    bool over[] = { forward(ends[0], ends[1]), forward(ends[1], ends[0]) };
    bool cut = (over[0] && ends[0]->cut) || (over[1] && ends[1]->cut);
    if (!cut && !(over[0] && over[1]))
        return;
    /* A direction that ended cleanly has been finished already, so this cuts only the others. */
    stream_abort(&ends[0]);
    stream_abort(&ends[1]);
    if (relay->on_done)
        relay->on_done(relay->owner, cut);
    free(relay);
}

int relay_start(struct stream *one, struct stream *other,
                void (*on_done)(void *owner, bool was_cut), void *owner)
{
    struct relay *relay = one && other ? malloc(sizeof *relay) : NULL;
    if (!relay) {
        stream_abort(&one);
        stream_abort(&other);
        return -ENOMEM;
    }
    *relay = (struct relay){ { one, other }, on_done, owner };
    stream_watch(one, on_change, relay);
    stream_watch(other, on_change, relay);
    return 0;
}
