/* JSON with comments and trailing commas. Jansson parses it, but keeps no lines; so a first pass,
 * which blanks what Jansson would refuse, notes the line of each key and value in their order. */
#include "confined/scan/lookup.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#define SPACE " \t\r\n"

struct converter {
    struct scan *scan;
    const char *file;
    unsigned *lines;
    size_t line_count, next_line;
};

static unsigned lines_in(const char *text, size_t len)
{
    unsigned count = 0;
    for (size_t i = 0; i < len; i++)
        count += text[i] == '\n';
    return count;
}

/* 0 if no comment starts here, or none that ends. */
static size_t comment_length(const char *text)
{
    if (text_after(text, "//"))
        return strcspn(text, "\r\n");
    const char *end = text_after(text, "/*") ? strstr(text + 2, "*/") : NULL;
    return end ? (size_t)(end - text) + 2 : 0;
}

static size_t token_length(const char *text)
{
    if (strchr("{}[],:" SPACE, text[0]))
        return 1;
    if (text[0] != '"')
        return 1 + strcspn(text + 1, "{}[],:\"/" SPACE);
    size_t len = 1;
    while (text[len] && text[len] != '"')
        len += text[len] == '\\' && text[len + 1] ? 2 : 1;
    return len + (text[len] == '"');
}

static void note_line(struct converter *converter, unsigned line)
{
    struct place at = { converter->file, line };
    unsigned *slot = ARRAY_APPEND(converter->lines, converter->line_count);
    if (slot)
        *slot = line;
    else
        scan_fail(converter->scan, -ENOMEM, at, "out of memory");
    if (converter->line_count > NODE_LIMIT)
        scan_fail(converter->scan, -E2BIG, at, "has over %d values; split it up", NODE_LIMIT);
}

static void prepare(struct converter *converter, char *text)
{
    char *comma = NULL;
    unsigned line = 1;
    for (size_t len; *text && !converter->scan->err.code;
         line += lines_in(text, len), text += len) {
        len = comment_length(text);
        for (size_t i = 0; i < len; i++)
            text[i] = text[i] == '\n' ? '\n' : ' ';
        if (len > 0)
            continue;
        if (text_after(text, "/*"))
            scan_reject(converter->scan, ((struct place){ converter->file, line }),
                        "this comment never ends; close it with */");
        len = token_length(text);
        if (comma && strchr("]}", *text))
            *comma = ' ';
        if (!strchr(SPACE, *text))
            comma = *text == ',' ? text : NULL;
        if (!strchr("]},:" SPACE, *text))
            note_line(converter, line);
    }
}

static struct place next_place(struct converter *converter)
{
    bool known = converter->next_line < converter->line_count;
    return (struct place){ converter->file, known ? converter->lines[converter->next_line++] : 1 };
}

static const char *scalar_text(struct scan *scan, const json_t *value)
{
    if (json_is_string(value))
        return scan_copy(scan, json_string_value(value), json_string_length(value));
    if (json_is_number(value))
        return scan_format(scan, "%.17g", json_number_value(value));
    return json_is_true(value) ? "true" : "false";
}

static struct node convert(struct converter *converter, json_t *value, unsigned depth)
{
    struct scan *scan = converter->scan;
    struct node node = { .at = next_place(converter), .key = "", .text = "" };
    if (depth > NODE_DEPTH_LIMIT)
        scan_fail(scan, -ELOOP, node.at, "is nested more than %d deep", NODE_DEPTH_LIMIT);
    if (!json_is_object(value) && !json_is_array(value))
        return json_is_null(value) ? node : node_with_text(&node, scalar_text(scan, value));

    size_t count = json_object_size(value) + json_array_size(value);
    struct node *children = scan_alloc(scan, count, sizeof *children);
    if (!children)
        return node;
    node.kind = json_is_object(value) ? NODE_MAP : NODE_LIST;
    node.children = children;
    for (; node.count < json_array_size(value); node.count++)
        children[node.count] = convert(converter, json_array_get(value, node.count), depth + 1);
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        struct place key_place = next_place(converter);
        struct node *member = &children[node.count++];
        *member = convert(converter, json_object_iter_value(at), depth + 1);
        member->key = scan_format(scan, "%s", json_object_iter_key(at));
        member->at = key_place;
    }
    if (node.kind == NODE_MAP)
        node_sort_members(scan, children, count);
    return node;
}

/* One value after another, as `docker inspect --format '{{json .}}'` prints them. */
static void load_all(struct converter *converter, const char *text, json_t *documents)
{
    const size_t flags = JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL;
    size_t len = strlen(text);
    for (size_t at = 0; !converter->scan->err.code && text[at + strspn(text + at, SPACE)];) {
        json_error_t fault;
        if (json_array_append_new(documents, json_loadb(text + at, len - at, flags, &fault)) == 0) {
            at += fault.position;
            continue;
        }
        /* Jansson goes on to quote the text, which may be a secret. */
        const char *quote = strstr(fault.text, " near '");
        struct place place = { converter->file,
                               lines_in(text, at) + (fault.line > 0 ? fault.line : 1) };
        scan_reject(converter->scan, place, "not valid JSON: %.*s",
                    (int)(quote ? (size_t)(quote - fault.text) : strlen(fault.text)), fault.text);
    }
}

const struct node *parse_json(struct scan *scan, const char *file, const char *text)
{
    struct converter converter = { .scan = scan, .file = file };
    AUTO_FREE char *plain = strdup(text);
    AUTO_JSON *documents = json_array();
    struct node *stream = scan_alloc(scan, 1, sizeof *stream);
    if (!plain || !documents || !stream) {
        scan_fail(scan, -ENOMEM, scan->input, "out of memory");
        return NULL;
    }
    note_line(&converter, 1); /* for the list of documents */
    prepare(&converter, plain);
    load_all(&converter, plain, documents);
    *stream = convert(&converter, documents, 0);
    free(converter.lines);
    return scan->err.code ? NULL : stream;
}
