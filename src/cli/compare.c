/* `cordon compare`: boxes' changes side by side, and how each does in a check. */
#include "cli/call.h"
#include "cli/reviewing.h"
#include "cli/verbs.h"
#include "host/copy/check.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <sys/param.h>

#define TOTALS_MAX 128

static const char *const columns[][2] = {
    { "EXIT", "exit_code" },  { "FILES", "files" },     { "ADDED", "added" },
    { "REMOVED", "removed" }, { "HAZARDS", "hazards" }, { "CHECK", "check" },
};

/* The number before WORDS in git's totals: " 2 files changed, 1 insertion(+), 3 deletions(-)". */
static json_int_t total_of(const char *totals, const char *words)
{
    const char *start = strstr(totals, words);
    while (start && start > totals && isdigit((unsigned char)start[-1]))
        start--;
    return start ? strtoll(start, NULL, 10) : 0;
}

/* The totals are the last line of the summary, which no name of a file can be part of. */
static int read_totals(struct review *review, char totals[TOTALS_MAX], struct error *err)
{
    char tail[TOTALS_MAX] = { 0 };
    AUTO_CLOSE int summary = review_patch(review, PATCH_STAT, NULL, err);
    TRY(summary);
    off_t size = lseek(summary, 0, SEEK_END), len = MIN(size, TOTALS_MAX) - 1;
    if (len > 0 && pread(summary, tail, (size_t)len, size - 1 - len) != len)
        return fail(err, -EIO, "cannot read the summary of the changes");
    return text_copy(totals, TOTALS_MAX, strrchr(tail, '\n') ?: tail);
}

/* A change that a diff leaves out counts as a file, but its lines do not. */
static int add_row(const struct state *state, const struct box *box, json_t *rows,
                   struct error *err)
{
    AUTO(review_close) struct review review = REVIEW_INIT;
    AUTO_JSON *described = box_describe(box);
    char totals[TOTALS_MAX];
    json_int_t files = 0, hazards = 0;
    TRY(cli_review(state, box, false, &review, err));
    TRY(read_totals(&review, totals, err));
    for (EACH_CHANGE(change, &review.scan.changes)) {
        files += change->omission || change_is_listed(change);
        hazards += change_is_listed(change) && change_hazard(change);
    }
    json_t *row = json_pack("{s:s, s:O, s:I, s:I, s:I, s:I, s:n}", "box", box->name, "exit_code",
                            json_object_get(described, "exit_code"), "files", files, "added",
                            total_of(totals, " insertion"), "removed",
                            total_of(totals, " deletion"), "hazards", hazards, "check");
    return json_array_append_new(rows, row) < 0 ? fail_memory(err) : 0;
}

static void print_table(const json_t *rows, size_t column_count)
{
    int width = 3;
    for (size_t i = 0; i < json_array_size(rows); i++)
        width = MAX(width, (int)strlen(json_text_at(json_array_get(rows, i), "box")));
    printf("%-*s", width, "BOX");
    for (size_t c = 0; c < column_count; c++)
        printf("  %7s", columns[c][0]);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        printf("\n%-*s", width, json_text_at(row, "box"));
        for (size_t c = 0; c < column_count; c++) {
            if (json_is_null(json_object_get(row, columns[c][1])))
                printf("  %7s", "-");
            else
                printf("  %7" JSON_INTEGER_FORMAT, json_int_at(row, columns[c][1]));
        }
    }
    printf("\n");
}

/* Every box is found before any work starts, so that a mistyped name costs no check. */
static int find_ids(struct call *call, struct strlist *ids, struct error *err)
{
    for (size_t i = 0; i < MAX(call->operands.count, 1); i++) {
        AUTO(box_close) struct box box = BOX_INIT;
        const struct strlist word = { call->operands.items ? call->operands.items + i : NULL,
                                      call->operands.count > 0 };
        TRY(cli_find_box(&call->state, &word, &box, err));
        if (strlist_add(ids, box.id) < 0)
            return fail_memory(err);
    }
    return 0;
}

/* Gives 1 if the check could not be run. The other boxes still get theirs. */
static int add_check(struct call *call, const struct box *box, json_t *row, struct error *err)
{
    const struct strlist *command = call->flags;
    int code = check_run(&call->state, box, command->items, err);
    if (code >= 0)
        return json_object_set_new(row, "check", json_integer(code)) < 0 ? fail_memory(err) : 0;
    error_prefix(err, "cannot run the check in a fork of box %s", box->name);
    return say_error(err, 1);
}

static int compare(struct call *call, struct error *err)
{
    const struct strlist *command = call->flags;
    AUTO_STRLIST struct strlist ids = { 0 };
    AUTO_JSON *rows = json_array();
    bool has_failed = false;
    TRY(find_ids(call, &ids, err));
    for (size_t i = 0; i < ids.count; i++) {
        AUTO(box_close) struct box box = BOX_INIT;
        TRY(box_open(&call->state, ids.items[i], &box, err));
        TRY(add_row(&call->state, &box, rows, err));
        int failed = command->count > 0 ? add_check(call, &box, json_array_get(rows, i), err) : 0;
        TRY(failed);
        has_failed |= failed;
    }
    if (call->json)
        TRY(json_print(rows, err));
    else
        print_table(rows, COUNT(columns) - (command->count == 0));
    return has_failed ? EXIT_CORDON_FAILED : 0;
}

int verb_compare(char **argv)
{
    AUTO_STRLIST struct strlist command = { 0 };
    struct call call = { compare, NEEDS_STATE, &command };
    const struct usage usage = {
        .synopsis = "cordon compare BOX... [--json] [-- COMMAND [ARG...]]",
        .summary = "Count each box's changes, and run COMMAND in a throw-away fork of each.",
        .groups = { { json_option, &call.json } },
        .max_operands = ANY_NUMBER,
        .paths = &command,
    };
    return call_perform(&call, &usage, argv);
}
