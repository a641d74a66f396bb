/* Replaces secrets in a stream of bytes, however it is cut into pieces. */
#pragma once

#include "lib/base/buf.h"

#define SCRUB_PAIRS_MAX 16

/* The strings are borrowed. */
struct scrubber {
    struct scrub_pair {
        const char *secret;
        size_t len;
        const char *replacement;
    } pairs[SCRUB_PAIRS_MAX];
    size_t count;
    struct buf held;
};

/* SECRET is not empty and holds no line end. */
int scrubber_add(struct scrubber *scrubber, const char *secret, const char *replacement);
void scrubber_free(struct scrubber *scrubber);

/* What the scrubber holds back, because the next piece could complete a secret. */
enum scrub_hold {
    /* The end of an unfinished line, whatever it says. If the amount depended on the secret, a box
     * that can have its guesses echoed could learn the secret a byte at a time. */
    HOLD_LINE,
    /* Only the beginning of a secret: for when the sender has gone quiet. */
    HOLD_PREFIX,
    HOLD_NOTHING, /* this is the last piece */
};

/* Takes the next piece, which may be empty, and appends to OUT what is safe to pass on. */
int scrub(struct scrubber *scrubber, const char *bytes, size_t len, enum scrub_hold hold,
          struct buf *out);
/* Scrubs a complete text, such as a head. The bytes that `scrub` holds back are left alone. */
int scrub_whole(const struct scrubber *scrubber, const char *bytes, size_t len, struct buf *out);
