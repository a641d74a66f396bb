#include "host/state/token_usage.h"

#include "lib/base/text.h"

#define USAGE_FORMAT 1

void token_usage_free(struct token_usage *usage)
{
    for (size_t i = 0; i < usage->count; i++)
        free(usage->models[i].model);
    free(usage->models);
    *usage = (struct token_usage){ 0 };
}

int token_usage_add(struct token_usage *usage, const struct model_usage *more)
{
    size_t i = 0;
    while (i < usage->count && !text_equal(usage->models[i].model, more->model))
        i++;
    if (i == usage->count) {
        AUTO_FREE char *model = strdup(more->model);
        if (!model || !ARRAY_APPEND(usage->models, usage->count))
            return -ENOMEM;
        usage->models[i].model = take_ptr(&model);
    }
    usage->models[i].requests += more->requests;
    usage->models[i].estimated_requests += more->estimated_requests;
    token_count_add(&usage->models[i].tokens, &more->tokens);
    return 0;
}

json_t *model_usage_to_json(const struct model_usage *entry)
{
    const struct token_count *tokens = &entry->tokens;
    return json_pack("{so sI sI sI sI sI sI}", "model", json_lossy(entry->model), "requests",
                     entry->requests, "estimated_requests", entry->estimated_requests,
                     "input_tokens", tokens->input, "output_tokens", tokens->output,
                     "cache_read_tokens", tokens->cache_read, "cache_write_tokens",
                     tokens->cache_write);
}

int model_usage_from_json(json_t *json, struct model_usage *entry)
{
    struct token_count *tokens = &entry->tokens;
    int result = json_unpack(json, "{ss sI sI sI sI sI sI}", "model", &entry->model, "requests",
                             &entry->requests, "estimated_requests", &entry->estimated_requests,
                             "input_tokens", &tokens->input, "output_tokens", &tokens->output,
                             "cache_read_tokens", &tokens->cache_read, "cache_write_tokens",
                             &tokens->cache_write);
    return result == 0 && token_count_is_valid(tokens) ? 0 : -EBADMSG;
}

static int read_models(const json_t *file, struct token_usage *usage, struct error *err)
{
    const json_t *models = json_object_get(file, "models");
    if (json_int_at(file, "format") > USAGE_FORMAT)
        return fail_newer(err, "%s", TOKEN_USAGE_FILE);
    int result = json_is_array(models) ? 0 : -EBADMSG;
    for (size_t i = 0; result == 0 && i < json_array_size(models); i++) {
        struct model_usage entry;
        result = model_usage_from_json(json_array_get(models, i), &entry)
                     ?: token_usage_add(usage, &entry);
    }
    return result < 0 ? fail(err, result, TOKEN_USAGE_FILE " is damaged") : 0;
}

int token_usage_read_file(const struct box *box, const char *name, struct token_usage *usage,
                          struct error *err)
{
    AUTO_JSON *file = NULL;
    int result = json_read_file(box->fd, name, &file, err);
    if (result != -ENOENT && (result < 0 || read_models(file, usage, err) < 0))
        return fail_within(err, "box %s", box->name);
    return 0;
}

int token_usage_read(const struct box *box, struct token_usage *usage, struct error *err)
{
    return token_usage_read_file(box, TOKEN_USAGE_FILE, usage, err);
}

int token_usage_write(const struct box *box, const struct token_usage *usage, struct error *err)
{
    AUTO_JSON *models = json_array();
    for (size_t i = 0; i < usage->count; i++)
        if (json_array_append_new(models, model_usage_to_json(&usage->models[i])) < 0)
            return fail_memory(err);
    AUTO_JSON *file = json_pack("{si sO}", "format", USAGE_FORMAT, "models", models);
    return json_write_file(box->fd, TOKEN_USAGE_FILE, file, SURVIVES_KILL, err);
}

struct usage_total token_usage_total(const struct token_usage *usage, const struct policy *policy)
{
    struct usage_total total = { 0 };
    for (size_t i = 0; i < usage->count; i++) {
        const struct price *price = policy_price(policy, usage->models[i].model);
        token_count_add(&total.tokens, &usage->models[i].tokens);
        total.cost += price ? token_count_cost(&usage->models[i].tokens, price) : 0;
        total.lacks_price |= !price;
    }
    return total;
}
