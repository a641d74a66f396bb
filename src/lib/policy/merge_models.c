/* Reads the keys under `models`, and the name filters that `mcp` has too. */
#include "lib/base/units.h"
#include "lib/policy/merge_internal.h"

#include <ctype.h>

#define AT(member) offsetof(struct policy, models.member)

int as_name_pattern(struct merge *merge, const char *text, struct buf *out)
{
    const char *end = text;
    while (isalnum((unsigned char)*end) || (*end && strchr("-_.:/@+=~*?[]", *end)))
        end++;
    if (*end || end == text)
        return fail(merge->err, -EINVAL,
                    "'%.200s' is not a name or a pattern; give each its own item, with * for any "
                    "text, as in [small, \"large-*\"]",
                    text);
    return buf_add_text(out, text);
}

/* A stored policy has each filter's origin at PLACE in its `origins`. */
static int read_filter(struct merge *merge, const struct node *node, value_reader *each,
                       const char *place, struct name_filters *filters)
{
    AUTO(name_filter_free) struct name_filter filter = { 0 };
    struct merge inner = *merge;
    inner.has_own_origin = true;
    TRY(each(&inner, node, &filter));
    if (filter.allow.count + filter.ask.count == 0)
        return fail_at(node, merge->err, "%s is empty; fill it in, or remove it to allow all",
                       merge->place);
    filter.origin = merge->source->rights & MAY_NAME_ORIGINS
                        ? strdup(policy_origin(merge->policy, "%s", place))
                        : node_origin(node);
    return filter.origin && name_filters_add(filters, &filter) == 0 ? 0 : fail_memory(merge->err);
}

int read_filters(struct merge *merge, const struct node *node, value_reader *each,
                 struct name_filters *filters)
{
    if (node->kind != NODE_LIST || node->count == 0 || node->items[0].text)
        return read_filter(merge, node, each, merge->place, filters);
    for (size_t i = 0; i < node->count; i++) {
        AUTO_FREE char *place = text_format("%s.%zu", merge->place, i);
        TRY(place ? read_filter(merge, &node->items[i], each, place, filters)
                  : fail_memory(merge->err));
    }
    return 0;
}

static int read_model_filter(struct merge *merge, const struct node *node, void *field)
{
    return read_list(merge, node, as_name_pattern, &((struct name_filter *)field)->allow);
}

static int read_allow(struct merge *merge, const struct node *node, void *field)
{
    return read_filters(merge, node, read_model_filter, field);
}

static int read_tool(struct merge *merge, const struct node *entry, void *field)
{
    if (tool_type_check(entry->key, merge->err) < 0)
        return node_prefix_error(entry, merge->err);
    int action = read_choice(merge, entry, rule_action_names);
    TRY(action);
    if (strmap_set(field, entry->key, rule_action_names[action]) < 0)
        return fail_memory(merge->err);
    return merge_set_origin(merge, entry, "");
}

static int read_rate(struct merge *merge, const struct node *node, void *field)
{
    uint64_t millionths;
    TRY(expect_text(merge, node));
    if (parse_dollars(node->text, &millionths) < 0)
        return fail_at(node, merge->err,
                       "%s cannot be '%.80s'; write the US dollars for a million tokens, such as 3 "
                       "or 0.25",
                       merge->place, node->text);
    *(double *)field = (double)millionths / MILLION;
    return 0;
}

static int read_price(struct merge *merge, const struct node *entry, void *field)
{
    static const struct key keys[] = {
        { "input", offsetof(struct price, input), read_rate },
        { "output", offsetof(struct price, output), read_rate },
        { "cache_read", offsetof(struct price, cache_read), read_rate },
        { "cache_write", offsetof(struct price, cache_write), read_rate },
        { 0 },
    };
    struct price read = { NULL, -1, -1, -1, -1 };
    TRY(check_key(merge, entry, as_name_pattern));
    if (entry->kind == NODE_MAP)
        TRY(merge_keys(merge, entry, keys, &read));
    if (read.input < 0 || read.output < 0)
        return fail_at(entry, merge->err, "%s needs both prices, as in {input: 3, output: 15}",
                       merge->place);
    struct model_policy *models = field;
    struct price *price = NULL;
    for (size_t i = 0; i < models->price_count; i++)
        if (text_equal(models->prices[i].model, entry->key))
            price = &models->prices[i];
    if (!price) {
        price = ARRAY_APPEND(models->prices, models->price_count);
        if (!price || !(price->model = strdup(entry->key)))
            return fail_memory(merge->err);
    }
    *price = (struct price){ price->model, read.input, read.output,
                             read.cache_read < 0 ? read.input : read.cache_read,
                             read.cache_write < 0 ? read.input : read.cache_write };
    return merge_set_origin(merge, entry, "");
}

const struct key models_keys[] = {
    { "allow", AT(allow), read_allow, .restricts = true },
    { "tools", AT(tools), .entries = read_tool },
    { "prices", offsetof(struct policy, models), .entries = read_price },
    { 0 },
};
