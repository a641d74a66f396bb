#include "lib/policy/render.h"

#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/policy/node.h"

#include <ctype.h>

/* text_escape gives the invisible characters from here on five digits, which YAML would misread. */
#define TAGS_FIRST 0xe0000

struct rendering {
    const json_t *origins; /* or NULL */
    struct buf *out;
};

static bool needs_quotes(const char *text)
{
    for (const char *at = text; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("._/-", *at))
            return true;
    return !text[0] || text_equal(text, "-") || strcasecmp(text, "null") == 0;
}

void policy_render_text(struct buf *out, const char *text)
{
    const char *quote = needs_quotes(text) ? "\"" : "";
    buf_add_text(out, quote);
    while (*text) {
        uint32_t point = 0;
        size_t len = utf8_decode(text, strnlen(text, 4), &point) ?: 1;
        if (strchr("\"\\", *text))
            buf_printf(out, "\\%c", *text);
        else if (point >= TAGS_FIRST)
            buf_printf(out, "\\U%08x", point);
        else
            text_escape(out, text, len, ESCAPE_LINE);
        text += len;
    }
    buf_add_text(out, quote);
}

static bool is_shown(const struct node *node)
{
    if (node->key && (text_equal(node->key, "origin") || text_equal(node->key, "origins")))
        return false;
    return !node_is_empty(node) && !(node->text && text_equal(node->text, "false"));
}

static void put_inline(struct buf *out, const struct node *node)
{
    if (node->text) {
        policy_render_text(out, node->text);
        return;
    }
    const char *separator = "";
    buf_add_text(out, node->kind == NODE_LIST ? "[" : "{");
    for (size_t i = 0; i < node->count; i++) {
        const struct node *item = &node->items[i];
        if (item->key && !is_shown(item))
            continue;
        buf_printf(out, "%s%s%s", separator, item->key ? item->key : "", item->key ? ": " : "");
        put_inline(out, item);
        separator = ", ";
    }
    buf_add_text(out, node->kind == NODE_LIST ? "]" : "}");
}

static bool has_content(const struct node *node)
{
    /* A secret from a grant has only a name. It is still shown, because its rules need it
     * listed. */
    if (node->key && text_equal(node->key, "secrets") && node->count > 0)
        return true;
    for (size_t i = 0; i < node->count; i++)
        if (has_content(&node->items[i]))
            return true;
    return node->kind == NODE_TEXT;
}

static void put_value(const struct rendering *rendering, const struct node *node,
                      const char *origin)
{
    buf_add_text(rendering->out, " ");
    put_inline(rendering->out, node);
    if (rendering->origins) {
        origin = origin ? origin : "default";
        buf_add_text(rendering->out, "  # ");
        text_escape(rendering->out, origin, strlen(origin), ESCAPE_LINE);
    }
    buf_add_text(rendering->out, "\n");
}

static const char *origin_of(const struct rendering *rendering, const struct node *item,
                             const char *place)
{
    const struct node *own = item->key ? NULL : node_get(item, "origin");
    /* An MCP server's origin is that of its keys. Only its filters have their own. */
    const char *server = text_after(place, "mcp."), *key = server ? strchr(server, '.') : NULL;
    if (server && !(key && text_after(key, ".tools")))
        return key ? json_string_value(
                         json_object_getn(rendering->origins, place, (size_t)(key - place)))
                   : NULL;
    return own ? own->text : json_text_at(rendering->origins, place);
}

/* A value that has a single origin is written on one line. */
static void put_block(const struct rendering *rendering, const struct node *block,
                      const char *outer, int indent)
{
    struct buf *out = rendering->out;
    for (size_t i = 0; i < block->count; i++) {
        const struct node *item = &block->items[i];
        AUTO_FREE char *place =
            item->key ? text_format("%s%s.", outer, item->key) : text_format("%s%zu.", outer, i);
        AUTO_FREE char *name = place ? strndup(place, strlen(place) - 1) : NULL;
        if (!name) {
            out->failed = -ENOMEM;
            return;
        }
        const char *origin = origin_of(rendering, item, name);
        bool on_one_line = origin || (text_equal(outer, "secrets.") && !has_content(item));
        if (text_equal(name, "origins") || (!on_one_line && !has_content(item)))
            continue;
        buf_printf(out, "%*s", indent, "");
        if (item->key)
            policy_render_text(out, item->key);
        buf_add_text(out, item->key ? ":" : "-");
        if (on_one_line || item->text || !item->key) {
            put_value(rendering, item, origin);
        } else {
            buf_add_text(out, "\n");
            put_block(rendering, item, place, indent + 2);
        }
    }
}

int policy_render(const json_t *document, struct buf *out)
{
    AUTO_NODE struct node root = { 0 };
    TRY(document ? node_from_json(document, "", &root, NULL) : -ENOMEM);
    put_block(&(struct rendering){ json_object_get(document, "origins"), out }, &root, "", 0);
    return out->failed;
}
