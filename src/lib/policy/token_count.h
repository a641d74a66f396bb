/* Counts of a model's tokens, and what they cost. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/reader.h"

/* No count is larger, so that sums of them cannot overflow. */
#define TOKENS_MAX ((uint64_t)1 << 40)
#define MILLION 1000000
/* The most that is assumed of an answer whose request sets no cap. */
#define ANSWER_TOKENS_MOST 128000
/* For an estimate. */
#define BYTES_FOR_A_TOKEN 4

struct token_count {
    uint64_t input;  /* all of it: the two cache counts are parts of this one */
    uint64_t output; /* with reasoning */
    uint64_t cache_read;
    uint64_t cache_write;
};

/* In US dollars for a million tokens. */
struct price {
    char *model; /* a name, or a pattern */
    double input, output, cache_read, cache_write;
};

/* False for a count past TOKENS_MAX, or parts that are more than their whole. */
bool token_count_is_valid(const struct token_count *tokens);
int buf_put_token_count(struct buf *buf, const struct token_count *tokens);
/* Fails the reader unless they are valid. */
struct token_count reader_token_count(struct reader *reader);
void token_count_add(struct token_count *sum, const struct token_count *more);
/* In millionths of a dollar, as limits.cost is. */
double token_count_cost(const struct token_count *tokens, const struct price *price);
