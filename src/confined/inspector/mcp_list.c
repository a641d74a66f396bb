#include "confined/inspector/mcp_list.h"

#include "confined/inspector/reply.h"
#include "lib/base/json.h"
#include "lib/policy/facts.h"
#include "lib/wire/stream.h"

#include <sys/param.h>

/* A byte of a name takes at most six in JSON. A longer name could not be called. */
#define NAME_JSON_MAX (6 * FACT_NAME_MAX + 2)

/* A reply does not name its method, but only that of tools/list has `tools` in its result. */
static const struct field tool_name[] = { { "name" }, { 0 } };
static const struct field tools[] = { { "tools", .inner = tool_name }, { 0 } };
static const struct field result[] = { { "result", .inner = tools }, { 0 } };
static const struct field message = { "", .inner = result };

void tool_list_free(struct tool_list *list)
{
    name_filters_free(&list->filters);
    buf_free(&list->name);
}

int tool_list_restart(struct tool_list *list)
{
    scan_start(&list->scanner, &message);
    list->is_skipping = false;
    list->name.limit = NAME_JSON_MAX;
    return list->depth > 0 ? -EBADMSG : 0;
}

static bool is_listed(const struct tool_list *list)
{
    AUTO_JSON *name = json_loadb(buf_text(&list->name), list->name.len, JSON_DECODE_ANY, NULL);
    return !list->name.failed && json_is_string(name) &&
           name_filters_judge(&list->filters, json_string_value(name), NULL) != ACTION_DENY;
}

static int end_tool(struct tool_list *list, struct evbuffer *out)
{
    if (list->name.failed == -ENOMEM)
        return -ENOMEM;
    bool passes = is_listed(list);
    bool drops_comma = list->holds_comma && !list->has_passed_tool;
    evbuffer_drain(list->held, passes ? drops_comma : SIZE_MAX);
    list->has_passed_tool |= passes;
    list->holds_comma = false;
    buf_reset(&list->name);
    return bytes_move(list->held, out, evbuffer_get_length(list->held));
}

static int hold(struct tool_list *list, const struct token *token, struct evbuffer *out)
{
    bool is_between_tools = list->scanner.depth == list->depth;
    if (token->field == tool_name && (token->kind == TOKEN_TEXT || token->kind == TOKEN_STRING)) {
        buf_add_text(&list->name, list->name.len == 0 ? "\"" : "");
        buf_add(&list->name, token->bytes, token->len);
    }
    list->holds_comma |= is_between_tools && token->kind == TOKEN_COMMA;
    TRY(bytes_add(list->held, token->bytes, token->len));
    bool ends_value =
        token->kind == TOKEN_CLOSE || token->kind == TOKEN_STRING || token->kind == TOKEN_LITERAL;
    return is_between_tools && ends_value ? end_tool(list, out) : 0;
}

static int take_token(struct tool_list *list, const struct token *token, struct evbuffer *out)
{
    if (list->scanner.depth < list->depth)
        list->depth = 0;
    if (list->depth > 0 && (token->kind != TOKEN_BLANK || evbuffer_get_length(list->held) > 0))
        return hold(list, token, out);
    if (token->field == tools && token->kind == TOKEN_OPEN && *token->bytes == '[') {
        list->depth = list->scanner.depth;
        list->has_passed_tool = false;
    }
    return bytes_add(out, token->bytes, token->len);
}

/* Gives 1 if it took a token, and 0 once the text has turned out not to be JSON. */
static int next_token(struct tool_list *list, struct reader *input, struct token *token)
{
    list->is_skipping = list->is_skipping || scan_next(&list->scanner, input, token) < 0;
    return !list->is_skipping ? 1 : list->depth > 0 ? -EBADMSG : 0;
}

int tool_list_read(struct tool_list *list, const char *bytes, size_t len, struct evbuffer *out)
{
    for (struct reader input = reader_of(bytes, len); input.left > 0;) {
        struct token token;
        int took = next_token(list, &input, &token);
        if (took <= 0)
            return took ?: bytes_add(out, input.next, input.left);
        TRY(take_token(list, &token, out));
    }
    return 0;
}

/* The break may end a literal, and so a list's item. */
int tool_list_break_line(struct tool_list *list, struct evbuffer *out)
{
    struct reader input = reader_of("\n", 1);
    struct token token;
    int took = next_token(list, &input, &token);
    return took == 1 && token.kind == TOKEN_LITERAL ? take_token(list, &token, out) : MIN(took, 0);
}
