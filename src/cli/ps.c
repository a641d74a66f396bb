/* `cordon ps`: listing boxes. */
#include "cli/call.h"
#include "cli/verbs.h"
#include "lib/base/text.h"

static const struct option_spec options[] = {
    { "all", OPTION_FLAG, 0, NULL, "stopped boxes too", 'a' },
    { 0 },
};

static void print_row(const json_t *row, int name_width)
{
    const json_t *code = json_object_get(row, "exit_code");
    char state[32];
    snprintf(state, sizeof state, "%s", json_text_at(row, "state"));
    if (json_is_integer(code))
        snprintf(state, sizeof state, "stopped (%d)", (int)json_integer_value(code));
    const char *workspace = json_text_at(row, "workspace");
    AUTO_BUF struct buf shown = { 0 };
    text_escape(&shown, workspace, strlen(workspace), ESCAPE_LINE);
    printf("%-12s  %-*s  %-7s  %-13s  %s\n", json_text_at(row, "id"), name_width,
           json_text_at(row, "name"), json_text_at(row, "tier"), state, buf_text(&shown));
}

static void print_table(const json_t *rows)
{
    int name_width = 4;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        int width = (int)strlen(json_text_at(json_array_get(rows, i), "name"));
        name_width = width > name_width ? width : name_width;
    }
    printf("%-12s  %-*s  %-7s  %-13s  %s\n", "ID", name_width, "NAME", "TIER", "STATE",
           "WORKSPACE");
    for (size_t i = 0; i < json_array_size(rows); i++)
        print_row(json_array_get(rows, i), name_width);
}

static int add_box(void *rows, struct box *box, struct error *err)
{
    return json_array_append_new(rows, box_describe(box)) < 0 ? fail_memory(err) : 0;
}

static int add_if_running(void *rows, struct box *box, struct error *err)
{
    return box_is_running(box) ? add_box(rows, box, err) : 0;
}

static int list_boxes(struct call *call, struct error *err)
{
    const bool *all = call->flags;
    AUTO_JSON *rows = json_array();
    TRY(box_each(&call->state, *all ? add_box : add_if_running, rows, err));
    if (call->json)
        return json_print(rows, err);
    print_table(rows);
    return 0;
}

int verb_ps(char **argv)
{
    bool all = false;
    struct call call = { list_boxes, NEEDS_STATE, &all };
    const struct usage usage = {
        .synopsis = "cordon ps [--all] [--json]",
        .summary = "List the running boxes, newest first.",
        .groups = { { options, &all }, { json_option, &call.json } },
    };
    return call_perform(&call, &usage, argv);
}
