#include "host/state/token_totals.h"

json_t *token_totals_to_json(const struct token_usage *usage)
{
    AUTO_JSON *models = json_array();
    struct model_usage sum = { 0 };
    for (size_t i = 0; i < usage->count; i++) {
        const struct model_usage *entry = &usage->models[i];
        if (json_array_append_new(models, model_usage_to_json(entry)) < 0)
            return NULL;
        sum.requests += entry->requests;
        sum.estimated_requests += entry->estimated_requests;
        token_count_add(&sum.tokens, &entry->tokens);
    }
    AUTO_JSON *totals = model_usage_to_json(&sum);
    json_object_del(totals, "model");
    return json_object_set(totals, "models", models) < 0 ? NULL : json_incref(totals);
}
