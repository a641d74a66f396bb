#include "lib/http/scrub.h"

#include "lib/base/error.h"

#include <string.h>
#include <sys/param.h>

int scrubber_add(struct scrubber *scrubber, const char *secret, const char *replacement)
{
    if (scrubber->count == SCRUB_PAIRS_MAX || !secret[0] || strchr(secret, '\n'))
        return -EINVAL;
    scrubber->pairs[scrubber->count++] = (struct scrub_pair){ secret, strlen(secret), replacement };
    return 0;
}

void scrubber_free(struct scrubber *scrubber)
{
    buf_free(&scrubber->held);
    scrubber->count = 0;
}

static bool begins_secret(const struct scrubber *scrubber, const char *text, size_t len)
{
    for (size_t i = 0; i < scrubber->count; i++)
        if (len < scrubber->pairs[i].len && memcmp(text, scrubber->pairs[i].secret, len) == 0)
            return true;
    return false;
}

static size_t tail_to_hold(const struct scrubber *scrubber, const char *text, size_t len,
                           enum scrub_hold hold)
{
    size_t tail = 0;
    for (size_t i = 0; i < scrubber->count && hold != HOLD_NOTHING; i++)
        tail = MAX(tail, MIN(len, scrubber->pairs[i].len - 1));
    const char *line_end = memrchr(text + len - tail, '\n', tail);
    if (line_end)
        tail = (size_t)(text + len - line_end) - 1;
    while (hold == HOLD_PREFIX && tail > 0 && !begins_secret(scrubber, text + len - tail, tail))
        tail--;
    return tail;
}

static size_t find(const struct scrub_pair *pair, const char *text, size_t from, size_t len)
{
    const char *found = memmem(text + from, len - from, pair->secret, pair->len);
    return found ? (size_t)(found - text) : SIZE_MAX;
}

/* Passes on TEXT up to SAFE, or to the end of a secret that starts earlier. Gives that offset. */
static size_t replace(const struct scrubber *scrubber, const char *text, size_t len, size_t safe,
                      struct buf *out)
{
    const struct scrub_pair *pairs = scrubber->pairs;
    size_t next[SCRUB_PAIRS_MAX], done = 0;
    for (;;) {
        const struct scrub_pair *first = NULL;
        size_t at = safe;
        for (size_t i = 0; i < scrubber->count; i++) {
            if (done == 0 || next[i] < done)
                next[i] = find(&pairs[i], text, done, len);
            if (next[i] < at || (first && next[i] == at && pairs[i].len > first->len)) {
                first = &pairs[i];
                at = next[i];
            }
        }
        if (at > done)
            buf_add(out, text + done, at - done);
        if (!first)
            return MAX(done, safe);
        buf_add_text(out, first->replacement);
        done = at + first->len;
    }
}

int scrub(struct scrubber *scrubber, const char *bytes, size_t len, enum scrub_hold hold,
          struct buf *out)
{
    struct buf *held = &scrubber->held;
    TRY(buf_add(held, bytes, len));
    size_t safe = held->len - tail_to_hold(scrubber, held->data, held->len, hold);
    buf_consume(held, replace(scrubber, held->data, held->len, safe, out));
    return out->failed;
}

int scrub_whole(const struct scrubber *scrubber, const char *bytes, size_t len, struct buf *out)
{
    if (len > 0)
        replace(scrubber, bytes, len, len, out);
    return out->failed;
}
