/* Reads JSON that may have comments and trailing commas. Jansson refuses both, and keeps no line
 * numbers. So a first pass blanks them, and notes the line of each key and value, in order. */
#include "confined/scan/source.h"
#include "lib/base/json.h"
#include "lib/base/json_comments.h"
#include "lib/base/text.h"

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

static void note_line(struct converter *converter, unsigned line)
{
    struct place at = { converter->file, line };
    unsigned *slot = ARRAY_APPEND(converter->lines, converter->line_count);
    if (slot)
        *slot = line;
    else
        scan_out_of_memory(converter->scan);
    if (converter->line_count > NODE_LIMIT)
        scan_fail(converter->scan, -E2BIG, at, "has over %d values; split it up", NODE_LIMIT);
}

static void prepare(struct converter *converter, char *text)
{
    unsigned line = 1;
    json_blank_comments(text);
    for (size_t len; *text && !converter->scan->err.code;
         line += lines_in(text, len), text += len) {
        if (text_after(text, "/*"))
            scan_reject(converter->scan, ((struct place){ converter->file, line }),
                        "this comment never ends; close it with */");
        len = json_token_length(text);
        if (!strchr("]},:" JSON_SPACE, *text))
            note_line(converter, line);
    }
}

static unsigned next_line(struct converter *converter)
{
    bool known = converter->next_line < converter->line_count;
    return known ? converter->lines[converter->next_line++] : 1;
}

static char *scalar_text(const json_t *value)
{
    if (json_is_number(value))
        return text_format("%.17g", json_number_value(value));
    return strdup(json_string_value(value) ?: json_is_true(value) ? "true" : "false");
}

/* A member of a map takes the line of its key. NODE is NULL if memory ran out. */
static void convert(struct converter *converter, json_t *value, struct node *node, unsigned depth)
{
    struct scan *scan = converter->scan;
    bool is_scalar = !json_is_object(value) && !json_is_array(value);
    if (!node || (is_scalar && !(node->text = scalar_text(value))))
        scan_out_of_memory(scan);
    if (!node || scan->err.code)
        return;
    node->line = next_line(converter);
    converter->next_line += node->key != NULL;
    if (depth > NODE_DEPTH_LIMIT)
        scan_fail(scan, -ELOOP, node_place(node), "is nested more than %d deep", NODE_DEPTH_LIMIT);
    node->kind = json_is_null(value)    ? NODE_EMPTY
                 : is_scalar            ? NODE_TEXT
                 : json_is_array(value) ? NODE_LIST
                                        : NODE_MAP;
    for (size_t i = 0; i < json_array_size(value); i++)
        convert(converter, json_array_get(value, i), node_add(node, NULL, NULL), depth + 1);
    const char *key;
    json_t *member;
    json_object_foreach(value, key, member) {
        convert(converter, member, node_add(node, key, NULL), depth + 1);
    }
}

/* The text may hold several values, as `docker inspect --format '{{json .}}'` prints them. */
static void load_all(struct converter *converter, const char *text, json_t *documents)
{
    const size_t flags = JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL;
    size_t len = strlen(text);
    for (size_t at = 0; !converter->scan->err.code && text[at + strspn(text + at, JSON_SPACE)];) {
        json_error_t problem;
        json_t *document = json_loadb(text + at, len - at, flags, &problem);
        if (json_array_append_new(documents, document) == 0) {
            at += problem.position;
            continue;
        }
        /* The end of Jansson's message quotes the text, which may be a secret. */
        char *quote = strstr(problem.text, " near '");
        if (quote)
            *quote = '\0';
        struct place place = { converter->file,
                               lines_in(text, at) + (problem.line > 0 ? problem.line : 1) };
        scan_reject(converter->scan, place, "not valid JSON: %s", problem.text);
    }
}

void parse_json(struct scan *scan, const char *file, const char *text, struct node *documents)
{
    struct converter converter = { .scan = scan, .file = file };
    AUTO_FREE char *plain = strdup(text);
    AUTO_JSON *values = json_array();
    *documents = (struct node){ .source = file };
    if (!plain || !values) {
        scan_out_of_memory(scan);
        return;
    }
    note_line(&converter, 1); /* for the list of documents */
    prepare(&converter, plain);
    load_all(&converter, plain, values);
    convert(&converter, values, documents, 0);
    free(converter.lines);
}
