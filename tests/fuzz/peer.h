/* The other end of a link, played from a target's input. The "link" target tries the frames
 * themselves, so these are always well formed, and the fuzzer's time goes to their fields.
 *
 * An input is a list of messages, each its type in one byte and then its fields. Three bytes have a
 * meaning of their own, so that a string or a message can grow with no length to mend. */
#pragma once

#include "fuzz.h"
#include "lib/wire/link.h"

#define NEXT "\376"
/* For a stream: what follows is sent on it. */
#define CONTENT "\375"
#define QUOTE "\374"
#define STRING(text) QUOTE text QUOTE

struct event_base *peer_loop(void);
/* Runs that loop until it has nothing left to do. */
void peer_settle(void);

struct peer {
    struct link_config config; /* of the side under test; peer_play sets on_end */
    struct link **link;        /* where that side keeps its link while the input is played */
    /* Turns what follows CONTENT into what is sent; NULL to send it as it is. */
    int (*frame_content)(const struct buf *content, struct buf *out);
};

/* -EPIPE if the link was ended, and -ENOMEM if anything may have been dropped for want of memory.
 */
int peer_play(const struct peer *peer, const char *bytes, size_t len);
