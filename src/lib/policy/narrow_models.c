/* Copies the restrictions on models and tools. See narrow.h. */
#include "lib/base/text.h"
#include "lib/policy/narrow.h"
#include "lib/policy/target.h"

/* The origin of the setting for NAME, or NULL if no source has set it. */
static const char *tool_origin(const struct policy *policy, const char *name)
{
    char place[TOOL_PLACE_SIZE];
    snprintf(place, sizeof place, TOOL_PLACE "%s", name);
    return json_text_at(policy->origins, place);
}

/* A type name without a setting follows its class, which only a request shows. That class may be
 * denied, so such a name gets `deny` in place of `ask`. */
static int tighten_tool(struct policy *policy, const char *name, enum rule_action action,
                        const char *origin, struct error *err)
{
    const char *setting = strmap_get(&policy->models.tools, name);
    if (action <= (setting ? rule_action_named(setting) : ACTION_ALLOW))
        return 0;
    return policy_set_tool(policy, name, setting ? action : ACTION_DENY, origin, err);
}

/* A type name's setting beats its class's, and any type may be of the class that FROM restricts. */
static int tighten_types(struct policy *policy, const struct policy *from, enum rule_action action,
                         const char *origin, struct error *err)
{
    const struct strlist *names = &policy->models.tools.keys;
    for (size_t i = 0; i < names->count; i++)
        if (!strmap_get(&from->models.tools, names->items[i]))
            TRY(tighten_tool(policy, names->items[i], action, origin, err));
    return 0;
}

static int add_filters(struct name_filters *filters, const struct name_filters *more,
                       struct error *err)
{
    for (size_t i = 0; i < more->count; i++)
        if (name_filters_add(filters, &more->items[i]) < 0)
            return fail_memory(err);
    return 0;
}

static int add_restrictions(struct policy *policy, const struct mcp_entry *servers, size_t count,
                            struct error *err)
{
    for (const struct mcp_entry *server = servers; count-- > 0; server++) {
        if (server->tools.count == 0)
            continue;
        struct mcp_entry *copy =
            ARRAY_APPEND(policy->mcp_restrictions, policy->mcp_restriction_count);
        if (!copy || !(copy->name = strdup(server->name)))
            return fail_memory(err);
        copy->place.port = server->place.port;
        if (server->path && (!(copy->place.host = strdup(server->place.host)) ||
                             !(copy->path = strdup(server->path))))
            return fail_memory(err);
        TRY(add_filters(&copy->tools, &server->tools, err));
    }
    return 0;
}

int policy_narrow_models(struct policy *policy, const struct policy *from, struct error *err)
{
    const struct strmap *tools = &from->models.tools;
    for (size_t i = 0; i < tools->keys.count; i++) {
        const char *name = tools->keys.items[i], *origin = tool_origin(from, name);
        enum rule_action action = rule_action_named(tools->values.items[i]);
        if (origin)
            TRY(tighten_tool(policy, name, action, origin, err));
        if (origin && is_tool_class(name))
            TRY(tighten_types(policy, from, action, origin, err));
    }
    TRY(add_filters(&policy->models.allow, &from->models.allow, err));
    TRY(add_restrictions(policy, from->mcp_entries, from->mcp_entry_count, err));
    return add_restrictions(policy, from->mcp_restrictions, from->mcp_restriction_count, err);
}

static bool is_same_url(const struct mcp_entry *one, const struct mcp_entry *other)
{
    char paths[2][PATTERN_MAX + 1];
    text_copy(paths[0], sizeof paths[0], one->path);
    text_copy(paths[1], sizeof paths[1], other->path);
    path_fold(paths[0]);
    path_fold(paths[1]);
    return text_equal(one->place.host, other->place.host) && one->place.port == other->place.port &&
           text_equal(paths[0], paths[1]);
}

/* A restriction with a URL is about a server of its own file, which the box need not have. */
static int restrict_servers(struct policy *policy, const struct mcp_entry *restriction,
                            struct strlist *notes, struct error *err)
{
    bool is_used = restriction->path != NULL;
    for (size_t i = 0; i < policy->mcp_entry_count; i++) {
        struct mcp_entry *server = &policy->mcp_entries[i];
        bool is_named = text_equal(server->name, restriction->name);
        if (restriction->path ? server->path && (is_named || is_same_url(server, restriction))
                              : is_named) {
            TRY(add_filters(&server->tools, &restriction->tools, err));
            is_used = true;
        }
    }
    if (!is_used)
        strlist_addf(notes, "%s: the box has no MCP server '%s', so these tools restrict nothing",
                     restriction->tools.items[0].origin, restriction->name);
    return 0;
}

int policy_settle_servers(struct policy *policy, struct strlist *notes, struct error *err)
{
    for (size_t i = 0; i < policy->mcp_restriction_count; i++)
        TRY(restrict_servers(policy, &policy->mcp_restrictions[i], notes, err));
    return 0;
}
