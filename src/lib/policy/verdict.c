#include "lib/policy/verdict.h"

#include "lib/base/text.h"
#include "lib/policy/name_filter.h"

/* A name of only these characters can be pasted into a shell. */
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

static const char *const effects[] = {
    [TOOL_SEARCH] = "search the web",
    [TOOL_CODE] = "run code",
    [TOOL_FETCH] = "contact a URL that the box chose",
    [TOOL_MCP] = "call an MCP server",
};

void verdict_free(struct verdict *verdict)
{
    strlist_free(&verdict->tools);
    strlist_free(&verdict->held_tools);
    free(take_ptr(&verdict->request_command));
}

static int check_model(const struct policy *policy, const struct facts *facts, const char *model,
                       struct error *why)
{
    const char *origin = NULL;
    if (name_filters_judge(&policy->models.allow, model, &origin) != ACTION_ALLOW)
        return fail(why, -EACCES,
                    "the model '%s' is refused: models.allow (%.200s) does not list it; use one "
                    "that it lists; the user can allow others in a new box",
                    model, origin);
    if (facts->is_billed && policy->limits.cost != UNLIMITED && !policy_price(policy, model))
        return fail(why, -EACCES,
                    "the model '%s' is refused: this box has a limit on cost, and the model has no "
                    "price; the user can add one to models.prices, and start the box again with "
                    "that file as --policy",
                    model);
    return 0;
}

enum confinement {
    UNCONFINED,
    CONFINED_BUT_FOR_SUBDOMAINS,
    CONFINED,
};

/* A tool is confined if the box may itself send anything to the tool's place, unasked and
 * unchecked. A secret counts as a check: the broker then refuses other credentials, and a provider
 * would not. */
static enum confinement confinement_of(const struct policy *policy, const struct tool_use *use)
{
    const struct authority *place = &use->place;
    char subdomains[HOST_MAX + sizeof "*."];
    snprintf(subdomains, sizeof subdomains, "*.%s", place->host);
    bool is_open = false, are_subdomains_open = !use->with_subdomains || place->is_address;
    for (size_t i = 0; place->host[0] && i < policy->network.rule_count; i++) {
        const struct rule *rule = &policy->network.rules[i];
        if (!host_matches(rule->host, place->host) &&
            !(use->with_subdomains && host_matches(subdomains, rule->host)))
            continue;
        if (rule_restricts(rule) || rule->secret || rule->protocol != PROTOCOL_NONE)
            return UNCONFINED;
        is_open |= rule_opens_place(rule, place->host, place->port);
        are_subdomains_open |= rule_opens_place(rule, subdomains, place->port);
    }
    return !is_open ? UNCONFINED : are_subdomains_open ? CONFINED : CONFINED_BUT_FOR_SUBDOMAINS;
}

/* A box must not get another class's setting by naming a tool after that class. */
static const char *type_setting(const struct policy *policy, const char *name)
{
    return is_tool_class(name) ? NULL : strmap_get(&policy->models.tools, name);
}

/* The key that is about NAME itself, or NULL. A key without a date covers every dated version, and
 * the stricter of the two decides. FAMILY is room for that key. */
static const char *own_key(const struct policy *policy, const char *name,
                           char family[FACT_NAME_MAX + 1])
{
    text_copy(family, FACT_NAME_MAX + 1, name);
    char *date = strstr(family, "_20");
    if (date && !date[strspn(date, "_0123456789")])
        *date = '\0';
    const char *exact = type_setting(policy, name), *wide = type_setting(policy, family);
    if (wide && (!exact || rule_action_named(wide) > rule_action_named(exact)))
        return family;
    return exact ? name : NULL;
}

static bool is_plain(const char *name)
{
    return name[0] != '-' && !name[strspn(name, PLAIN_CHARACTERS)];
}

/* Gives the action, and explains it in WHY. */
static enum rule_action judge_provider_tool(const struct policy *policy, const struct tool_use *use,
                                            char **command, struct error *why)
{
    char family[FACT_NAME_MAX + 1];
    const char *own = own_key(policy, use->name, family);
    const char *key = own ?: tool_class_names[use->class];
    const char *setting = strmap_get(&policy->models.tools, key);
    enum rule_action action = setting ? rule_action_named(setting) : ACTION_DENY;
    enum confinement confinement =
        !own && use->class >= TOOL_FETCH ? confinement_of(policy, use) : UNCONFINED;
    if (confinement == CONFINED)
        return ACTION_ALLOW;
    if (action != ACTION_DENY)
        return action;
    error_set(why, -EACCES,
              "the request is refused: with '%s' the provider would %s%s%s%s, and models.tools.%s "
              "is deny (%.200s)",
              use->name, effects[use->class], use->place.host[0] ? " (" : "", use->place.host,
              use->place.host[0] ? ")" : "", key, policy_origin(policy, "models.tools.%s", key));
    if (confinement == CONFINED_BUT_FOR_SUBDOMAINS)
        error_suffix(
            why,
            "a provider takes allowed_domains to include subdomains, so *.%s must be allowed too",
            use->place.host);
    *command = text_format("cordon request tool %s --why \"REASON\"",
                           !own && is_plain(use->name) ? use->name : key);
    return action;
}

static bool is_at(const struct mcp_entry *entry, const struct question *question)
{
    const struct rule rule = { .host = entry->place.host,
                               .port = entry->place.port,
                               .paths = { (char *[]){ entry->path }, 1 } };
    return entry->url && rule_matches(&rule, question);
}

/* A request that is to no entry's URL, such as one to an older transport's second path, is under
 * every entry of its host. */
static bool applies(const struct policy *policy, const struct mcp_entry *entry,
                    const struct question *question)
{
    for (size_t i = 0; i < policy->mcp_entry_count; i++)
        if (is_at(&policy->mcp_entries[i], question))
            return is_at(entry, question);
    return entry->url && text_equal(entry->place.host, question->host);
}

static enum rule_action judge_call(const struct policy *policy, const struct question *question,
                                   const char *name, char **command, struct error *why)
{
    bool is_held = false;
    for (size_t i = 0; i < policy->mcp_entry_count; i++) {
        const struct mcp_entry *entry = &policy->mcp_entries[i];
        const char *origin = NULL;
        if (!applies(policy, entry, question))
            continue;
        enum rule_action action = name_filters_judge(&entry->tools, name, &origin);
        is_held |= action == ACTION_ASK;
        if (action != ACTION_DENY)
            continue;
        error_set(why, -EACCES, "the tool '%s' is refused: mcp.%s.tools (%.200s) does not list it",
                  name, entry->name, origin);
        if (is_plain(name))
            *command = text_format("cordon request tool %s/%s --why \"REASON\"", entry->name, name);
        return action;
    }
    return is_held ? ACTION_ASK : ACTION_ALLOW;
}

static int add_once(struct strlist *names, const char *name)
{
    return strlist_has(names, name) ? 0 : strlist_add(names, name);
}

/* An approval covers what the person is shown, so that says where the provider would connect. */
static int add_held(struct strlist *held, const struct tool_use *use)
{
    if (use->class != TOOL_FETCH && use->class != TOOL_MCP)
        return add_once(held, use->name);
    AUTO_FREE char *label =
        use->place.host[0] ? text_format("%s->%s", use->name,
                                         authority_format(use->place.host, use->place.port).text)
                           : text_format("%s" TO_ANY_HOST, use->name);
    return label ? add_once(held, label) : -ENOMEM;
}

int policy_verdict(const struct policy *policy, const struct question *question,
                   const struct facts *facts, struct verdict *verdict, struct error *why)
{
    for (size_t i = 0; i < facts->models.count; i++)
        TRY(check_model(policy, facts, facts->models.items[i], why));
    for (size_t i = 0; i < facts->tool_count; i++) {
        const struct tool_use *use = &facts->tools[i];
        char **command = &verdict->request_command;
        enum rule_action action = use->class == TOOL_CALL
                                      ? judge_call(policy, question, use->name, command, why)
                                      : judge_provider_tool(policy, use, command, why);
        if (action == ACTION_DENY) {
            verdict->refused_tool = use->name;
            return -EACCES;
        }
        if (add_once(&verdict->tools, use->name) < 0 ||
            (action == ACTION_ASK && add_held(&verdict->held_tools, use) < 0))
            return fail_memory(why);
    }
    strlist_sort(&verdict->held_tools);
    if (verdict->held_tools.count > HELD_TOOLS_MAX)
        return fail(why, -EACCES,
                    "the request is refused: it has more than %d tools that need approval; send "
                    "fewer at once",
                    HELD_TOOLS_MAX);
    return 0;
}

int buf_put_mcp_filters(struct buf *buf, const struct policy *policy,
                        const struct question *question)
{
    for (size_t i = 0; i < policy->mcp_entry_count; i++)
        if (applies(policy, &policy->mcp_entries[i], question))
            buf_put_name_filters(buf, &policy->mcp_entries[i].tools);
    return buf->failed;
}

enum rule_action rule_action_named(const char *name)
{
    enum rule_action action = ACTION_ALLOW;
    while (action < ACTION_DENY && !text_equal(rule_action_names[action], name))
        action++;
    return action;
}

bool is_tool_class(const char *name)
{
    const char *const *known = tool_class_names;
    while (*known && !text_equal(*known, name))
        known++;
    return *known != NULL;
}
