/* Looks up and changes what a policy says of models and tools. */
#include "lib/policy/merge_internal.h"

#include <fnmatch.h>

/* None of these is special in a pattern, so that a name stands only for itself. */
#define TYPE_CHARACTERS LETTERS_AND_DIGITS "-_.:"

const char *const protocol_names[] = {
    "none", "anthropic", "openai", "gemini", "bedrock", "mcp", NULL,
};
const char *const tool_class_names[] = { "search", "code", "fetch", "mcp", NULL };

void name_filter_free(struct name_filter *filter)
{
    strlist_free(&filter->allow);
    strlist_free(&filter->ask);
    free(filter->origin);
}

void name_filters_free(struct name_filters *filters)
{
    for (size_t i = 0; i < filters->count; i++)
        name_filter_free(&filters->items[i]);
    free(filters->items);
    *filters = (struct name_filters){ 0 };
}

int name_filters_add(struct name_filters *filters, const struct name_filter *filter)
{
    for (size_t i = 0; i < filters->count; i++)
        if (strlist_equal(&filters->items[i].allow, &filter->allow) &&
            strlist_equal(&filters->items[i].ask, &filter->ask))
            return 0;
    struct name_filter *copy = ARRAY_APPEND(filters->items, filters->count);
    if (!copy || !(copy->origin = strdup(filter->origin)))
        return -ENOMEM;
    TRY(strlist_add_all(&copy->allow, filter->allow.items));
    return strlist_add_all(&copy->ask, filter->ask.items);
}

void mcp_entry_clear_url(struct mcp_entry *server)
{
    free(take_ptr(&server->url));
    free(take_ptr(&server->place.host));
    free(take_ptr(&server->path));
}

static void servers_free(struct mcp_entry *servers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        mcp_entry_clear_url(&servers[i]);
        free(servers[i].name);
        free(servers[i].secret);
        strlist_free(&servers[i].command);
        name_filters_free(&servers[i].tools);
    }
    free(servers);
}

void policy_free_models(struct policy *policy)
{
    name_filters_free(&policy->models.allow);
    strmap_free(&policy->models.tools);
    for (size_t i = 0; i < policy->models.price_count; i++)
        free(policy->models.prices[i].model);
    free(policy->models.prices);
    servers_free(policy->mcp_entries, policy->mcp_entry_count);
    servers_free(policy->mcp_restrictions, policy->mcp_restriction_count);
}

struct mcp_entry *policy_mcp_entry(const struct policy *policy, const char *name)
{
    for (size_t i = 0; i < policy->mcp_entry_count; i++)
        if (text_equal(policy->mcp_entries[i].name, name))
            return &policy->mcp_entries[i];
    return NULL;
}

static bool is_name_of(const char *characters, const char *name)
{
    size_t len = strspn(name, characters);
    return len > 0 && len <= TOOL_NAME_MAX && !name[len];
}

/* Any name could be some provider's type, so only its likeness to a class shows a typo. */
int tool_type_check(const char *name, struct error *err)
{
    if (!is_name_of(TYPE_CHARACTERS, name))
        return fail(err, -EINVAL,
                    "'%.80s' names no tool; write search, code, fetch, mcp, or a provider's type "
                    "name in full, such as web_search",
                    name);
    struct suggestion suggestion = { .typed = name };
    for (const char *const *known = tool_class_names; *known; known++)
        suggestion_consider(&suggestion, *known);
    if (suggestion.best && !text_equal(suggestion.best, name))
        return fail(err, -EINVAL, "'%s' is no class of tools; did you mean '%s'?", name,
                    suggestion.best);
    return 0;
}

int tool_name_check(const char *name, struct error *err)
{
    const char *slash = strchr(name, '/');
    if (!slash)
        return tool_type_check(name, err);
    if (slash == name || name + strspn(name, TYPE_CHARACTERS) != slash ||
        slash - name > NAME_LENGTH_MAX || !is_name_of(TYPE_CHARACTERS "/", slash + 1))
        return fail(err, -EINVAL, "'%.80s' names no tool; write SERVER/TOOL, with no pattern",
                    name);
    return 0;
}

int policy_set_tool(struct policy *policy, const char *name, enum rule_action action,
                    const char *origin, struct error *err)
{
    char place[TOOL_PLACE_SIZE];
    snprintf(place, sizeof place, TOOL_PLACE "%s", name);
    if (strmap_set(&policy->models.tools, name, rule_action_names[action]) < 0)
        return fail_memory(err);
    return policy_set_origin(policy, place, origin, err);
}

int policy_allow_tool(struct policy *policy, const char *name, const char *origin,
                      struct error *err)
{
    TRY(tool_name_check(name, err));
    const char *slash = strchr(name, '/');
    if (!slash)
        return policy_set_tool(policy, name, ACTION_ALLOW, origin, err);
    char wanted[NAME_LENGTH_MAX + 1];
    snprintf(wanted, sizeof wanted, "%.*s", (int)(slash - name), name);
    const struct mcp_entry *server = policy_mcp_entry(policy, wanted);
    if (!server || !server->url)
        return fail(err, -ENOENT, "the policy has no MCP server '%s' with a url", wanted);
    for (size_t i = 0; i < server->tools.count; i++) {
        struct strlist *allow = &server->tools.items[i].allow;
        if (!strlist_has(allow, slash + 1) && strlist_add(allow, slash + 1) < 0)
            return fail_memory(err);
    }
    return 0;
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
