/* The tokens that a box has used over its whole life, by model. */
#pragma once

#include "host/state/box.h"
#include "lib/policy/policy.h"

struct model_usage {
    char *model;
    uint64_t requests;
    uint64_t estimated_requests; /* of those: still in flight, or never counted by the provider */
    struct token_count tokens;
};

struct token_usage {
    struct model_usage *models;
    size_t count;
};

void token_usage_free(struct token_usage *usage);
/* A box that has used none has no file, and gives an empty list. */
int token_usage_read(const struct box *box, struct token_usage *usage, struct error *err);
int token_usage_read_file(const struct box *box, const char *name, struct token_usage *usage,
                          struct error *err);
int token_usage_write(const struct box *box, const struct token_usage *usage, struct error *err);
/* Adds MORE to the entry for its model, which is made if need be. */
int token_usage_add(struct token_usage *usage, const struct model_usage *more);
/* {"model","requests","estimated_requests","input_tokens","output_tokens","cache_read_tokens",
 * "cache_write_tokens"}: an entry as it is stored, logged and printed. */
json_t *model_usage_to_json(const struct model_usage *entry);
/* ENTRY's model points into JSON. */
int model_usage_from_json(json_t *json, struct model_usage *entry);

struct usage_total {
    struct token_count tokens;
    double cost; /* of the models that have a price, in millionths of a dollar */
    bool lacks_price;
};

struct usage_total token_usage_total(const struct token_usage *usage, const struct policy *policy);
