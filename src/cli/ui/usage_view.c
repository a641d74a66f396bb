#include "cli/ui/usage_view.h"

#include "cli/ui/request_view.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <inttypes.h>
#include <sys/param.h>

#define COST_WIDTH 9
#define NAME_COLUMNS_MIN 8

static const struct column {
    const char *title;
    const char *key;
    int width;
} columns[] = {
    { "REQUESTS", "requests", 8 },
    { "INPUT", "input_tokens", 11 },
    { "CACHED", "cache_read_tokens", 11 },
    { "OUTPUT", "output_tokens", 10 },
};

/* A box chooses a model's name. So the name comes last, and is cut before it can wrap into a line
 * that looks like Cordon's. */
static int print_row(const json_t *row, const char *name, struct error *err)
{
    AUTO_BUF struct buf shown = { 0 };
    if (text_escape(&shown, name, strlen(name), ESCAPE_LINE) < 0)
        return fail_memory(err);
    int used = 0;
    for (const struct column *column = columns; column < columns + COUNT(columns); column++)
        used += printf("%*" JSON_INTEGER_FORMAT " ", column->width, json_int_at(row, column->key));
    const json_t *cost = json_object_get(row, "cost");
    used += json_is_real(cost) ? printf("%*.4f  ", COST_WIDTH, json_real_value(cost))
                               : printf("%*s  ", COST_WIDTH, "no price");
    int width = (int)window_of(STDOUT_FILENO).columns;
    size_t len = text_fitting(shown.data, width ? MAX(width - used - 4, NAME_COLUMNS_MIN) : 0);
    printf("%.*s%s\n", (int)len, shown.data, len < shown.len ? "..." : "");
    return 0;
}

static int print_table(const json_t *rows, const char *title, const char *key, struct error *err)
{
    for (size_t i = 0; i < COUNT(columns); i++)
        printf("%*s ", columns[i].width, columns[i].title);
    printf("%*s  %s\n", COST_WIDTH, "DOLLARS", title);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *name = json_text_or_empty(row, key);
        TRY(print_row(row, name[0] ? name : "(not named)", err));
    }
    return 0;
}

int usage_print(const json_t *report, struct error *err)
{
    const json_t *boxes = json_object_get(report, "boxes");
    if (json_array_size(boxes) > 0) {
        TRY(print_table(boxes, "BOX", "box", err));
        putchar('\n');
    }
    TRY(print_table(json_object_get(report, "models"), "MODEL", "model", err));
    TRY(print_row(report, "(total)", err));
    json_int_t estimated = json_int_at(report, "estimated_requests");
    if (estimated > 0)
        printf("\nThe tokens of %" JSON_INTEGER_FORMAT " request%s are estimated: still in flight, "
               "or never counted by the provider.\n",
               estimated, estimated == 1 ? "" : "s");
    return 0;
}

void usage_print_limits(const struct limits *limits, struct usage_total used)
{
    uint64_t tokens = used.tokens.input + used.tokens.output;
    if (limits->tokens == UNLIMITED)
        printf("\nToken limit: none\n");
    else
        printf("\nToken limit: %" PRIu64 ", with %" PRIu64 " left\n", limits->tokens,
               limits->tokens - MIN(tokens, limits->tokens));
    if (limits->cost == UNLIMITED)
        printf("Cost limit: none\n");
    else
        printf("Cost limit: %s US dollars, with %s left\n", format_dollars(limits->cost).text,
               format_dollars((uint64_t)MAX((double)limits->cost - used.cost + 0.5, 0)).text);
}
