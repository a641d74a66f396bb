/* Looks up and changes what a policy says of models and tools. */
#include "lib/base/text.h"
#include "lib/policy/policy.h"

#include <fnmatch.h>

const char *const protocol_names[] = {
    "none", "anthropic", "openai", "gemini", "bedrock", "mcp", NULL,
};
const char *const tool_class_names[] = { "search", "code", "fetch", "mcp", NULL };

void name_filters_free(struct name_filters *filters)
{
    for (size_t i = 0; i < filters->count; i++) {
        strlist_free(&filters->items[i].allow);
        strlist_free(&filters->items[i].ask);
        free(filters->items[i].origin);
    }
    free(filters->items);
    *filters = (struct name_filters){ 0 };
}

const struct price *policy_price(const struct policy *policy, const char *model)
{
    const struct price *best = NULL;
    for (size_t i = 0; i < policy->models.price_count; i++) {
        const struct price *price = &policy->models.prices[i];
        if (text_equal(price->model, model))
            return price;
        if (fnmatch(price->model, model, 0) == 0 &&
            (!best || strlen(price->model) > strlen(best->model)))
            best = price;
    }
    return best;
}

bool policy_inspects(const struct policy *policy)
{
    for (size_t i = 0; i < policy->network.rule_count; i++)
        if (policy->network.rules[i].protocol != PROTOCOL_NONE)
            return true;
    return false;
}
