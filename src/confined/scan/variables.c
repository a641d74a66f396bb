#include "confined/scan/variables.h"

#include "confined/scan/source.h"
#include "lib/base/text.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
#define NESTING_LIMIT 16

struct expansion {
    struct scan *scan;
    /* Expands what follows a $ into `out`, and gives the text after it. */
    const char *(*variable)(struct expansion *expansion, const char *text);
    json_t *values; /* from .env */
    struct node *node;
    struct buf out;
    unsigned nesting;
};

static void expand_text(struct expansion *expansion, const char *text)
{
    if (++expansion->nesting > NESTING_LIMIT)
        scan_fail(expansion->scan, -ELOOP, node_place(expansion->node),
                  "variables are nested more than %d deep", NESTING_LIMIT);
    while (*text && !expansion->out.failed && scan_spend(expansion->scan, 1)) {
        size_t len = strcspn(text, "$");
        buf_add(&expansion->out, text, len);
        scan_spend(expansion->scan, len / 16);
        text = text[len] ? expansion->variable(expansion, text + len + 1) : "";
    }
    expansion->nesting--;
}

/* FALLBACK may be NULL. */
static void add_unset(struct expansion *expansion, const char *name, const char *fallback)
{
    static const char *const always_set[][2] = {
        { "HOME", "~" },
        { "USERPROFILE", "~" },
        { "PWD", "." },
        { "localWorkspaceFolder", "." },
        { "XDG_RUNTIME_DIR", "/run/user/UID" },
    };
    for (size_t i = 0; i < COUNT(always_set); i++) {
        if (!text_equal(name, always_set[i][0]))
            continue;
        /* ${HOME}${USERPROFILE} is the idiom for "whichever of them is set". */
        if (!text_equal(buf_text(&expansion->out) + expansion->out.len - !!expansion->out.len, "~"))
            buf_add_text(&expansion->out, always_set[i][1]);
        return;
    }
    if (fallback) {
        expand_text(expansion, fallback);
        return;
    }
    buf_printf(&expansion->out, "${%s}", name);
    expansion->node->unresolved = true;
}

/* Gives the text inside the braces at *TEXT, and moves *TEXT past them. */
static const char *take_braces(struct expansion *expansion, const char **text)
{
    const char *start = *text;
    size_t open = 0;
    for (const char *at = start; *at; at++) {
        open += *at == '{';
        if (*at == '}' && --open == 0) {
            *text = at + 1;
            return scan_copy(expansion->scan, start + 1, at - start - 1);
        }
    }
    *text = "";
    return NULL;
}

static const char *compose_variable(struct expansion *expansion, const char *text)
{
    bool braced = text[0] == '{';
    const char *inside = braced ? take_braces(expansion, &text) : text;
    if (!inside) {
        scan_reject(expansion->scan, node_place(expansion->node),
                    "${ has no }; write $$ for a plain $");
        return "";
    }
    size_t len = strspn(inside, NAME_CHARACTERS);
    if (len == 0 && !braced) {
        buf_add_text(&expansion->out, "$");
        return text + (text[0] == '$');
    }
    const char *name = scan_copy(expansion->scan, inside, len);
    const char *value = json_text_at(expansion->values, name);
    const char *modifier = braced ? inside + len : "";
    if (modifier[0] == ':' && value && !value[0])
        value = NULL;
    modifier += modifier[0] == ':';
    if (modifier[0] == '+') {
        /* ${NAME:+text} is graded as if NAME were set, because it may be when Compose runs. */
        expand_text(expansion, modifier + 1);
    } else if (value) {
        expansion->node->written = expansion->node->text;
        buf_add_text(&expansion->out, value);
        expansion->node->unresolved |= strstr(value, "${") != NULL;
        scan_spend(expansion->scan, strlen(value) / 16);
    } else {
        add_unset(expansion, name, modifier[0] == '-' ? modifier + 1 : NULL);
    }
    return braced ? text : text + len;
}

/* ${localWorkspaceFolder}, ${localEnv:NAME} or ${localEnv:NAME:default} */
static const char *devcontainer_variable(struct expansion *expansion, const char *text)
{
    const char *after = text;
    const char *rest = text[0] == '{' ? take_braces(expansion, &after) : NULL;
    if (!rest) {
        buf_printf(&expansion->out, "$%s", text[0] == '{' ? text : "");
        return after;
    }
    const char *name = scan_split(expansion->scan, &rest, ":");
    if (rest)
        name = scan_split(expansion->scan, &rest, ":");
    add_unset(expansion, name, rest);
    return after;
}

static void expand_node(struct expansion *expansion, struct node *node)
{
    struct scan *scan = expansion->scan;
    if (strchr(node->text, '$')) {
        expansion->node = node;
        buf_reset(&expansion->out);
        expand_text(expansion, node->text);
        if (expansion->out.failed)
            scan_fail(scan, -ELOOP, node_place(node), "this value expands past 1 MiB");
        node->text = scan_copy(scan, buf_text(&expansion->out), expansion->out.len);
    }
    struct node *children = node->count ? scan_alloc(scan, node->count, sizeof *children) : NULL;
    if (!children || !scan_spend(scan, node->count))
        return;
    node->items = memcpy(children, node->items, node->count * sizeof *children);
    for (size_t i = 0; i < node->count; i++)
        expand_node(expansion, &children[i]);
}

static const struct node *expand_tree(struct expansion *expansion, const struct node *tree)
{
    struct node *copy = tree ? scan_alloc(expansion->scan, 1, sizeof *copy) : NULL;
    if (!copy)
        return NULL;
    *copy = *tree;
    expansion->out.limit = MIB;
    expand_node(expansion, copy);
    buf_free(&expansion->out);
    return expansion->scan->err.code ? NULL : copy;
}

/* A line's value without its quotes or comment. Between single quotes, $ is a plain character. */
static const char *dotenv_value(struct scan *scan, const char *text, struct place at,
                                json_t *values)
{
    text += strspn(text, " \t");
    const char *quoted = text + 1;
    if (text[0] == '\'')
        return scan_split(scan, &quoted, "'");
    const char *comment = strstr(text, " #");
    size_t len = comment ? (size_t)(comment - text) : strlen(text);

    struct node value = { .kind = NODE_TEXT, .source = at.file, .line = at.line };
    value.text = text[0] == '"' ? scan_split(scan, &quoted, "\"")
                                : scan_trim(scan, scan_copy(scan, text, len));
    const struct node *expanded = expand_with(scan, &value, values);
    return expanded ? expanded->text : "";
}

static void read_dotenv(struct scan *scan, const char *path, json_t *values)
{
    const char *rest = source_load(scan, path, NULL);
    for (struct place at = { path, 1 }; rest && scan_spend(scan, 1); at.line++) {
        const char *line = scan_split(scan, &rest, "\n");
        line = scan_split(scan, &line, "\r");
        line += strspn(line, " \t");
        if (text_after(line, "export "))
            line += strlen("export ");
        size_t len = strspn(line, NAME_CHARACTERS);
        const char *sign = line + len + strspn(line + len, " \t");
        if (len == 0 || (*sign != '=' && *sign != ':'))
            continue;
        json_t *value = json_lossy(dotenv_value(scan, sign + 1, at, values));
        if (json_object_set_new(values, scan_copy(scan, line, len), value) < 0)
            scan_out_of_memory(scan);
    }
}

const struct node *expand_with(struct scan *scan, const struct node *tree, json_t *values)
{
    return expand_tree(&(struct expansion){ scan, compose_variable, values }, tree);
}

const struct node *expand_compose(struct scan *scan, const struct node *tree,
                                  const char *env_beside)
{
    AUTO_JSON *values = json_object();
    read_dotenv(scan, source_beside(scan, env_beside, ".env"), values);
    return expand_with(scan, tree, values);
}

const struct node *expand_devcontainer(struct scan *scan, const struct node *tree)
{
    return expand_tree(&(struct expansion){ scan, devcontainer_variable }, tree);
}
