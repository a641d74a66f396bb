/* `cordon history`: listing a box's checkpoints. */
#include "cli/call.h"
#include "cli/verbs.h"
#include "host/checkpoint/checkpoint.h"
#include "lib/base/text.h"

static void print_row(const json_t *row)
{
    const time_t seconds = (time_t)json_int_at(row, "time");
    json_int_t number = json_int_at(row, "number");
    const char *label = number == 0 ? "(the start)" : json_text_or_empty(row, "label");
    char when[32] = "";
    struct tm local;
    if (localtime_r(&seconds, &local))
        strftime(when, sizeof when, "%F %T", &local);
    AUTO_BUF struct buf shown = { 0 };
    text_escape(&shown, label, strlen(label), ESCAPE_LINE);
    printf("%6lld  %-19s  %5lld%s%s\n", number, when, json_int_at(row, "files"),
           shown.len ? "  " : "", buf_text(&shown));
}

static int list(struct call *call, struct error *err)
{
    AUTO_JSON *rows = NULL;
    TRY(checkpoints_list(&call->box, &rows, err));
    if (call->json)
        return json_print(rows, err);
    printf("%6s  %-19s  %5s  %s\n", "NUMBER", "TIME", "FILES", "LABEL");
    for (size_t i = 0; i < json_array_size(rows); i++)
        print_row(json_array_get(rows, i));
    return 0;
}

int verb_history(char **argv)
{
    struct call call = { list, NEEDS_BOX };
    const struct usage usage = {
        .synopsis = "cordon history [BOX] [--json]",
        .summary =
            "List a box's checkpoints, oldest first, with the number of files in which each\n"
            "differs from the box's start.",
        .groups = { { json_option, &call.json } },
        .max_operands = 1,
    };
    return call_perform(&call, &usage, argv);
}
