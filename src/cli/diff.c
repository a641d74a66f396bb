#include "base/fd.h"
#include "base/options.h"
#include "base/say.h"
#include "base/text.h"
#include "cli/find_box.h"
#include "cli/pager.h"
#include "cli/reviewing.h"
#include "cli/verbs.h"

#include <ctype.h>
#include <inttypes.h>

#define PEEKED_PATCH_MAX (2 * MIB)

struct diff_flags {
    bool stat;
    bool name_status;
    bool json;
    bool ignored;
    bool peek;
};

static const struct option_spec options[] = {
    { "stat", OPTION_FLAG, offsetof(struct diff_flags, stat), NULL, "count the changed lines" },
    { "name-status", OPTION_FLAG, offsetof(struct diff_flags, name_status), NULL,
      "list the changed files" },
    { "json", OPTION_FLAG, offsetof(struct diff_flags, json), NULL,
      "print JSON, with the digest and the hazards" },
    { "ignored", OPTION_FLAG, offsetof(struct diff_flags, ignored), NULL,
      "include the files that git ignores" },
    { "peek", OPTION_FLAG, offsetof(struct diff_flags, peek), NULL,
      "for programs: does not count as seen, and --json includes the patch" },
    { 0 },
};

/* Quoted as git would, but for letters that are safe to show as they are. */
static void put_path(struct buf *line, const char *path)
{
    AUTO_BUF struct buf escaped = { 0 };
    text_escape(&escaped, path, strlen(path), ESCAPE_LINE);
    buf_add_text(line, "\t");
    if (text_equal(buf_text(&escaped), path) && !strpbrk(path, "\"\\"))
        buf_add_text(line, path);
    else
        git_quote(line, path);
}

static int print_names(struct review *review, FILE *out, struct error *err)
{
    for (size_t i = 0; i < review->survey.changes.count; i++) {
        const struct change *change = &review->survey.changes.items[i];
        if (!change_is_listed(change))
            continue;
        AUTO_BUF struct buf line = { 0 };
        buf_put_u8(&line, (uint8_t)toupper(change_status(change)[0]));
        if (change->partner)
            put_path(&line, change->partner->path);
        put_path(&line, change->path);
        if (line.failed)
            return fail_memory(err);
        fprintf(out, "%s\n", line.data);
    }
    return fflush(out) != 0 && errno != EPIPE ? fail(err, -errno, "cannot write the list: %m") : 0;
}

/* From the same review as the digest, so that a box cannot change between the two. A patch that is
 * too large to read in one piece is null. */
static int add_patch(struct review *review, json_t *description, struct error *err)
{
    AUTO_CLOSE int patch = review_patch(review, PATCH_WHOLE, NULL, err);
    TRY(patch);
    AUTO_BUF struct buf text = { .limit = PEEKED_PATCH_MAX };
    int result = fd_read_all(patch, &text);
    if (result < 0 && result != -EMSGSIZE)
        return fail(err, result, "cannot read the patch: %m");
    json_t *shown = result < 0 ? json_null() : json_lossy_bytes(&text);
    return json_object_set_new(description, "patch", shown) < 0 ? fail_memory(err) : 0;
}

static int print_diff(struct review *review, const struct diff_flags *flags, struct error *err)
{
    AUTO_JSON *description = NULL;
    AUTO_CLOSE int patch = -1;
    AUTO(pager_close) struct pager pager = { 0 };
    if (flags->json)
        TRY(review_describe(review, &description, err));
    else if (flags->name_status)
        TRY(review_find_renames(review, err));
    else
        TRY(patch = review_patch(review, flags->stat ? PATCH_STAT : PATCH_WHOLE, NULL, err));
    if (!flags->peek)
        TRY(review_mark_seen(review, err));
    else if (flags->json)
        TRY(add_patch(review, description, err));
    if (flags->json)
        return json_print(description, err);
    if (review->survey.changes.count == 0)
        return 0;
    TRY(pager_open(&pager, err));
    return flags->name_status ? print_names(review, pager.out, err)
                              : patch_show(patch, pager.out, STDOUT_FILENO, err);
}

/* After the diff, where a pager does not hide it. Gives the number of files that were left out. */
static size_t say_notes(struct review *review, bool with_hazards)
{
    const struct survey *survey = &review->survey;
    size_t left_out = 0;
    if (with_hazards)
        review_find_hazards(review);
    for (size_t i = 0; i < survey->changes.count; i++) {
        const struct change *change = &survey->changes.items[i];
        left_out += change->obstacle != OBSTACLE_NONE;
        if (change->obstacle)
            say_of_path("left out:", change->path, obstacle_text(change->obstacle));
        else if (change->hazard && with_hazards)
            say_of_path("hazard:", change->path, change->hazard);
    }
    if (survey->special > 0)
        say("passed over %" PRIu64 " FIFO or socket file%s", survey->special,
            plural(survey->special));
    if (survey->ignored > 0 && !review->with_ignored)
        say("%" PRIu64 " ignored file%s changed too; --ignored shows %s", survey->ignored,
            plural(survey->ignored), survey->ignored == 1 ? "it" : "them");
    return left_out;
}

static int show(const struct diff_flags *flags, const struct strlist *operands, struct error *err)
{
    AUTO(state_close) struct state state = STATE_INIT;
    AUTO(box_close) struct box box = BOX_INIT;
    AUTO(review_close) struct review review = REVIEW_INIT;
    TRY(state_open(&state, err));
    TRY(cli_find_box(&state, operands, &box, err));
    TRY(cli_review(&state, &box, flags->ignored, &review, err));
    TRY(print_diff(&review, flags, err));
    if (say_notes(&review, !flags->json) == 0)
        return 0;
    return fail(
        err, -E2BIG,
        "this diff is not complete; `cordon apply --exclude PATH` applies the rest, and the "
        "box's files are in %s/boxes/%s/" COPY_FOLDER,
        state.path, box.id);
}

int verb_diff(char **argv)
{
    struct diff_flags flags = { 0 };
    const struct usage usage = {
        .synopsis = "cordon diff [BOX] [--stat | --name-status | --json] [--ignored]",
        .summary = "Show what a box has changed, as a patch that `git apply` takes.",
        .groups = { { options, &flags } },
        .max_operands = 1,
    };
    AUTO_STRLIST struct strlist operands = { 0 };
    struct error err;
    if (options_parse(&usage, argv, &operands, &err) < 0)
        return say_error(&err, EXIT_USAGE);
    if (flags.stat + flags.name_status + flags.json > 1) {
        say("give only one of --stat, --name-status and --json");
        return EXIT_USAGE;
    }
    return show(&flags, &operands, &err) < 0 ? say_error(&err, EXIT_REFUSED) : 0;
}
