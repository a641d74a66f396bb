#include "lib/policy/token_count.h"

#include <sys/param.h>

bool token_count_is_valid(const struct token_count *tokens)
{
    return tokens->input <= TOKENS_MAX && tokens->output <= TOKENS_MAX &&
           tokens->cache_read <= tokens->input &&
           tokens->cache_write <= tokens->input - tokens->cache_read;
}

struct token_count reader_token_count(struct reader *reader)
{
    struct token_count tokens;
    tokens.input = reader_u64(reader);
    tokens.output = reader_u64(reader);
    tokens.cache_read = reader_u64(reader);
    tokens.cache_write = reader_u64(reader);
    reader->failed |= !token_count_is_valid(&tokens);
    if (reader->failed)
        return (struct token_count){ 0 };
    return tokens;
}

void token_count_add(struct token_count *sum, const struct token_count *more)
{
    sum->input = MIN(sum->input + more->input, TOKENS_MAX);
    sum->output = MIN(sum->output + more->output, TOKENS_MAX);
    sum->cache_read = MIN(sum->cache_read + more->cache_read, sum->input);
    sum->cache_write = MIN(sum->cache_write + more->cache_write, sum->input - sum->cache_read);
}

double token_count_cost(const struct token_count *tokens, const struct price *price)
{
    uint64_t uncached = tokens->input - tokens->cache_read - tokens->cache_write;
    return (double)uncached * price->input + (double)tokens->output * price->output +
           (double)tokens->cache_read * price->cache_read +
           (double)tokens->cache_write * price->cache_write;
}
