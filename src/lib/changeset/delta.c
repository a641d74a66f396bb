#include "lib/changeset/delta.h"

#include "lib/base/error.h"

#include <string.h>
#include <sys/param.h>

#define BLOCK 32
#define TABLE_BITS 18
#define MIXER 0x9e3779b97f4a7c15

static size_t slot_of(const char *block)
{
    uint64_t words[BLOCK / sizeof(uint64_t)], hash = 0;
    memcpy(words, block, BLOCK);
    for (size_t i = 0; i < COUNT(words); i++)
        hash = (hash ^ words[i]) * MIXER;
    return hash >> (64 - TABLE_BITS);
}

static int put_step(struct buf *out, const char *bytes, size_t len, size_t from, size_t copied)
{
    buf_put_blob(out, bytes, len);
    buf_put_u32(out, (uint32_t)from);
    return buf_put_u32(out, (uint32_t)copied);
}

/* Looks each stretch of NEW up among the blocks of OLD, and follows a match as far as it goes. */
int delta_make(const struct buf *old, const struct buf *new, struct buf *out)
{
    AUTO_FREE uint32_t *table = calloc((size_t)1 << TABLE_BITS, sizeof *table);
    if (!table)
        return -ENOMEM;
    for (size_t at = 0; at + BLOCK <= old->len; at += BLOCK)
        table[slot_of(old->data + at)] = (uint32_t)at;
    size_t done = 0;
    for (size_t at = 0; old->len >= BLOCK && at + BLOCK <= new->len;) {
        size_t from = table[slot_of(new->data + at)], len = BLOCK;
        if (memcmp(old->data + from, new->data + at, BLOCK) != 0) {
            at++;
            continue;
        }
        for (; from > 0 && at > done && old->data[from - 1] == new->data[at - 1]; len++)
            from--, at--;
        size_t most = MIN(old->len - from, new->len - at);
        while (len + BLOCK <= most &&
               memcmp(old->data + from + len, new->data + at + len, BLOCK) == 0)
            len += BLOCK;
        while (len < most && old->data[from + len] == new->data[at + len])
            len++;
        TRY(put_step(out, new->data + done, at - done, from, len));
        done = at += len;
    }
    return put_step(out, buf_text(new) + done, new->len - done, 0, 0);
}

int delta_apply(const struct buf *old, struct reader *steps, struct buf *out)
{
    while (steps->left > 0 && !steps->failed) {
        size_t len;
        const void *bytes = reader_blob(steps, &len);
        uint64_t from = reader_u32(steps), copied = reader_u32(steps);
        if (steps->failed || from + copied > old->len)
            return -EBADMSG;
        TRY(buf_add(out, bytes, len) ?: buf_add(out, buf_text(old) + from, copied));
    }
    return reader_finish(steps);
}
