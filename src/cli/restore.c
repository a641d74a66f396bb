/* `cordon restore`: listing the trash, and taking a box out of it. */
#include "cli/call.h"
#include "cli/verbs.h"
#include "host/state/trash.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#include <sys/param.h>

static int add_row(void *rows, struct box *box, struct error *err)
{
    AUTO_JSON *row = box_describe(box);
    if (json_object_set_new(row, "removed", json_integer(trash_time(box))) < 0 ||
        json_array_append(rows, row) < 0)
        return fail_memory(err);
    return 0;
}

static void print_row(const json_t *row, int name_width)
{
    const char *workspace = json_text_at(row, "workspace");
    const time_t removed = json_int_at(row, "removed");
    char when[32] = "";
    struct tm parts;
    if (localtime_r(&removed, &parts))
        strftime(when, sizeof when, "%F %R", &parts);
    AUTO_BUF struct buf shown = { 0 };
    text_escape(&shown, workspace, strlen(workspace), ESCAPE_LINE);
    printf("%-12s  %-*s  %-16s  %s\n", json_text_at(row, "id"), name_width,
           json_text_at(row, "name"), when, buf_text(&shown));
}

static int list_trash(const struct state *state, bool json, struct error *err)
{
    AUTO_JSON *rows = json_array();
    TRY(trash_each(state, add_row, rows, err));
    if (json)
        return json_print(rows, err);
    int name_width = (int)strlen("NAME");
    for (size_t i = 0; i < json_array_size(rows); i++)
        name_width = MAX(name_width, (int)strlen(json_text_at(json_array_get(rows, i), "name")));
    printf("%-12s  %-*s  %-16s  %s\n", "ID", name_width, "NAME", "REMOVED", "WORKSPACE");
    for (size_t i = 0; i < json_array_size(rows); i++)
        print_row(json_array_get(rows, i), name_width);
    return 0;
}

static int restore(struct call *call, struct error *err)
{
    if (call->operands.count == 0)
        return list_trash(&call->state, call->json, err);
    struct box *box = &call->box;
    TRY(trash_find(&call->state, call->operands.items[0], box, err));
    const struct box removed = *box;
    TRY(trash_restore(&call->state, box, err));
    if (!text_equal(box->name, removed.name))
        say("the name %s is in use by now, so the box is back as %s", removed.name, box->name);
    AUTO_JSON *result = box_describe(box);
    if (call->json)
        return json_print(result, err);
    puts(box->name);
    return 0;
}

int verb_restore(char **argv)
{
    struct call call = { restore };
    const struct usage usage = {
        .synopsis = "cordon restore [BOX] [--json]",
        .summary = "Bring a removed box back from the trash. With no BOX, list the trash.",
        .groups = { { json_option, &call.json } },
        .max_operands = 1,
    };
    return call_perform(&call, &usage, argv);
}
