/* `cordon ps`: listing boxes. */
#include "cli/call.h"
#include "cli/ps_survey.h"
#include "cli/ui/box_view.h"
#include "cli/verbs.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#include <sys/param.h>

struct ps_flags {
    bool all;
    bool size;
    bool quiet;
};

static const struct option_spec options[] = {
    { "all", OPTION_FLAG, offsetof(struct ps_flags, all), NULL, "stopped boxes too", 'a' },
    { "size", OPTION_FLAG, offsetof(struct ps_flags, size), NULL, "add each box's disk use", 's' },
    { "quiet", OPTION_FLAG, offsetof(struct ps_flags, quiet), NULL, "only their names, at once",
      'q' },
    { 0 },
};

static void add_text(const json_t *row, const char *key, struct buf *out)
{
    text_escape(out, json_text_at(row, key), strlen(json_text_at(row, key)), ESCAPE_LINE);
}

static void add_state(const json_t *row, const char *key, struct buf *out)
{
    buf_add_text(out, row_state(row).text);
}

static void add_age(const json_t *row, const char *key, struct buf *out)
{
    buf_add_text(out, format_age(json_int_at(row, key)).text);
}

static void add_figure(const json_t *row, const char *key, struct buf *out)
{
    json_int_t figure = json_int_or(row, key, -1);
    if (figure < 0)
        buf_add_text(out, "?");
    else if (text_equal(key, "size"))
        buf_add_text(out, format_size((uint64_t)figure).text);
    else
        buf_printf(out, "%" JSON_INTEGER_FORMAT, figure);
}

static void add_ports(const json_t *row, const char *key, struct buf *out)
{
    row_ports(row, out);
}

static const struct column {
    const char *title;
    const char *key;
    void (*add)(const json_t *row, const char *key, struct buf *out);
} columns[] = {
    { "ID", "id", add_text },
    { "NAME", "name", add_text },
    { "TIER", "tier", add_text },
    { "STATE", "state", add_state },
    { "AGE", "created", add_age },
    { "CHANGES", "changes", add_figure },
    { "SIZE", "size", add_figure },
    { "PORTS", "ports", add_ports },
    { "WORKSPACE", "workspace", add_text },
};

/* ROW is NULL for the titles. */
static const char *cell(const json_t *row, const struct column *column, struct buf *room)
{
    buf_reset(room);
    if (row)
        column->add(row, column->key, room);
    return !row ? column->title : room->len ? room->data : "-";
}

static void print_row(const json_t *row, const int *widths, bool with_size)
{
    AUTO_BUF struct buf room = { 0 };
    for (size_t i = 0; i + 1 < COUNT(columns); i++)
        if (with_size || !text_equal(columns[i].key, "size"))
            printf("%-*s  ", widths[i], cell(row, &columns[i], &room));
    puts(cell(row, &columns[COUNT(columns) - 1], &room));
}

static void print_table(const json_t *rows, bool with_size)
{
    AUTO_BUF struct buf room = { 0 };
    int widths[COUNT(columns)];
    for (size_t i = 0; i < COUNT(columns); i++) {
        widths[i] = (int)strlen(columns[i].title);
        for (size_t n = 0; n < json_array_size(rows); n++) {
            int width = (int)strlen(cell(json_array_get(rows, n), &columns[i], &room));
            widths[i] = MAX(widths[i], width);
        }
    }
    print_row(NULL, widths, with_size);
    for (size_t n = 0; n < json_array_size(rows); n++)
        print_row(json_array_get(rows, n), widths, with_size);
}

struct ps_listing {
    bool all;
    json_t *rows;
    struct survey survey;
};

static int add_box(void *context, struct box *box, struct error *err)
{
    struct ps_listing *listing = context;
    if (!listing->all && !box_is_running(box))
        return 0;
    json_t *row = box_row(box);
    if (json_array_append_new(listing->rows, row) < 0)
        return fail_memory(err);
    progress("looking at box %s", box->name);
    return survey_add(&listing->survey, box, row, err);
}

/* For completions, which cannot wait for the changes to be counted. */
static int print_name(void *context, struct box *box, struct error *err)
{
    const struct ps_flags *flags = context;
    if (flags->all || box_is_running(box))
        puts(box->name);
    return 0;
}

static int list_boxes(struct call *call, struct error *err)
{
    const struct ps_flags *flags = call->flags;
    if (flags->quiet && !call->json)
        return box_each(&call->state, print_name, call->flags, err);
    AUTO_JSON *rows = json_array();
    struct ps_listing listing = { flags->all, rows, { &call->state, flags->size } };
    int result = box_each(&call->state, add_box, &listing, err);
    survey_finish(&listing.survey);
    progress_end();
    TRY(result);
    if (call->json)
        return json_print(rows, err);
    print_table(rows, flags->size);
    return 0;
}

int verb_ps(char **argv)
{
    struct ps_flags flags = { 0 };
    struct call call = { list_boxes, NEEDS_STATE, &flags };
    const struct usage usage = {
        .synopsis = "cordon ps [--all] [--size] [--quiet] [--json]",
        .summary = "List the running boxes, newest first, with their unapplied changes and ports.",
        .groups = { { options, &flags }, { json_option, &call.json } },
    };
    return call_perform(&call, &usage, argv);
}
