/* The monitor only reads counts, and does not link this. */
#include "lib/policy/token_count.h"

int buf_put_token_count(struct buf *buf, const struct token_count *tokens)
{
    buf_put_u64(buf, tokens->input);
    buf_put_u64(buf, tokens->output);
    buf_put_u64(buf, tokens->cache_read);
    return buf_put_u64(buf, tokens->cache_write);
}
