/* `cordon diff`. host/diff/review.h has the steps. */
#include "cli/call.h"
#include "cli/reviewing.h"
#include "cli/ui/pager.h"
#include "cli/verbs.h"
#include "host/apply/journal.h"
#include "host/checkpoint/checkpoint.h"
#include "lib/base/fd.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <inttypes.h>

#define PEEKED_PATCH_MAX (2 * MIB)

struct diff_flags {
    bool stat;
    bool name_status;
    bool json;
    bool text;
    bool commits;
    bool exit_code;
    bool ignored;
    bool peek;
    const char *from;
    const char *to;
    struct strlist exclude;
    struct strlist paths;
};

#define FIELD(name) offsetof(struct diff_flags, name)

static const struct option_spec options[] = {
    { "stat", OPTION_FLAG, FIELD(stat), NULL, "count the changed lines" },
    { "name-status", OPTION_FLAG, FIELD(name_status), NULL, "list the changed files" },
    { "json", OPTION_FLAG, FIELD(json), NULL, "print JSON, with the digest and the hazards" },
    { "text", OPTION_FLAG, FIELD(text), NULL, "show binary files as text; not for `git apply`" },
    { "commits", OPTION_FLAG, FIELD(commits), NULL, "show each of the box's commits instead" },
    { "from", OPTION_TEXT, FIELD(from), "N", "show what changed since this checkpoint instead" },
    { "to", OPTION_TEXT, FIELD(to), "M", "with --from: up to this checkpoint, and not until now" },
    { "exclude", OPTION_LIST, FIELD(exclude), "PATH", "leave this file or folder out" },
    { "exit-code", OPTION_FLAG, FIELD(exit_code), NULL, "exit with 1 if there are changes" },
    { "ignored", OPTION_FLAG, FIELD(ignored), NULL, "include the files that git ignores" },
    { "peek", OPTION_FLAG, FIELD(peek), NULL,
      "for programs: does not count as seen, and --json includes the patch" },
    { 0 },
};

static void flags_free(struct diff_flags *flags)
{
    strlist_free(&flags->exclude);
    strlist_free(&flags->paths);
}

static bool is_narrowed(const struct diff_flags *flags)
{
    return flags->paths.count + flags->exclude.count > 0;
}

/* Quotes as git does, except that non-ASCII letters that are safe to show need no quotes. */
static void put_path(struct buf *line, const char *path)
{
    AUTO_BUF struct buf escaped = { 0 };
    text_escape(&escaped, path, strlen(path), ESCAPE_LINE);
    if (text_equal(buf_text(&escaped), path) && !strpbrk(path, "\"\\"))
        buf_add_text(line, path);
    else
        git_quote(line, path);
}

static int print_names(const struct review *review, FILE *out, struct error *err)
{
    for (size_t i = 0; i < review->scan.changes.count; i++) {
        const struct change *change = &review->scan.changes.items[i];
        if (!change_is_listed(change))
            continue;
        AUTO_BUF struct buf line = { 0 };
        buf_printf(&line, "%c\t", toupper(change_status(change)[0]));
        if (change->partner) {
            put_path(&line, change->partner->path);
            buf_add_text(&line, "\t");
        }
        put_path(&line, change->path);
        if (line.failed)
            return fail_memory(err);
        fprintf(out, "%s\n", line.data);
    }
    return fflush(out) != 0 && errno != EPIPE ? fail(err, -errno, "cannot write the list: %m") : 0;
}

static void print_left_out(const struct review *review, FILE *out)
{
    for (size_t i = 0; i < review->scan.changes.count; i++) {
        AUTO_BUF struct buf path = { 0 };
        if (!review->scan.changes.items[i].omission)
            continue;
        put_path(&path, review->scan.changes.items[i].path);
        fprintf(out, " %s | left out\n", buf_text(&path));
    }
}

/* A patch that is too large to read in one piece is null. */
static int add_patch(struct review *review, enum patch_form form, const char *key, json_t *patches,
                     struct error *err)
{
    AUTO_CLOSE int patch = review_patch(review, form, NULL, err);
    TRY(patch);
    AUTO_BUF struct buf text = { .limit = PEEKED_PATCH_MAX };
    int result = fd_read_all(patch, &text);
    if (result < 0 && result != -EMSGSIZE)
        return fail(err, result, "cannot read the patch: %m");
    json_t *shown = result < 0 ? json_null() : json_lossy_bytes(&text);
    return json_object_set_new(patches, key, shown) < 0 ? fail_memory(err) : 0;
}

/* The patches are of the same review as the digest, so a box cannot change between the two. */
static int describe(struct review *review, bool with_patches, json_t **description,
                    struct error *err)
{
    AUTO_JSON *patches = json_object();
    if (with_patches) {
        TRY(add_patch(review, PATCH_WHOLE, "patch", patches, err));
        TRY(add_patch(review, PATCH_HIDDEN_TEXT, "text_patch", patches, err));
    }
    TRY(review_describe(review, description, err));
    return json_object_update(*description, patches) < 0 ? fail_memory(err) : 0;
}

static enum patch_form form_of(const struct diff_flags *flags)
{
    if (flags->stat || flags->text)
        return flags->stat ? PATCH_STAT : PATCH_TEXT;
    return isatty(STDOUT_FILENO) ? PATCH_READABLE : PATCH_WHOLE;
}

static int page_patch(int patch, struct pager *pager, const struct diff_flags *flags,
                      struct error *err)
{
    int names_binary = patch_show(patch, pager->out, STDOUT_FILENO, flags->text, err);
    pager_close(pager);
    if (names_binary > 0)
        say("%s", flags->text ? "binaries past 8M are only named"
                              : "some binaries are only named; --text shows them");
    return names_binary;
}

/* Gives 1 if there is any change. */
static int print_diff(struct review *review, const struct diff_flags *flags, struct error *err)
{
    AUTO_JSON *description = NULL;
    AUTO_CLOSE int patch = -1;
    AUTO(pager_close) struct pager pager = { 0 };
    if (is_narrowed(flags))
        TRY(review_narrow(review, &flags->paths, &flags->exclude, err));
    if (flags->json)
        TRY(describe(review, flags->peek, &description, err));
    else if (flags->name_status)
        TRY(review_find_renames(review, err));
    else
        TRY(patch = review_patch(review, form_of(flags), NULL, err));
    if (!flags->peek && !flags->from && !is_narrowed(flags))
        TRY(review_save_last_diff(review, err));
    review_find_hazards(review);
    review_release(review);
    bool has_changes = review->scan.changes.count > 0;
    if (!has_changes && flags->paths.count > 0)
        say("no change lies there; a PATH is a file or folder, from the top of the workspace");
    if (flags->json || !has_changes)
        return (flags->json ? json_print(description, err) : 0) ?: has_changes;
    TRY(pager_open(&pager, err));
    if (flags->stat)
        print_left_out(review, pager.out);
    TRY(flags->name_status ? print_names(review, pager.out, err)
                           : page_patch(patch, &pager, flags, err));
    return 1;
}

/* Gives 1 if there is any commit. */
static int print_commits(struct review *review, const struct diff_flags *flags, struct error *err)
{
    AUTO_STRLIST struct strlist arguments = { 0 };
    strlist_add(&arguments, flags->stat ? "--stat" : flags->name_status ? "--name-status" : "-p");
    if (flags->text)
        strlist_add(&arguments, "--text");
    if (is_narrowed(flags))
        strlist_add_all(&arguments, (char *const[]){ "--full-history", "--", NULL });
    for (size_t i = 0; i < flags->paths.count; i++)
        strlist_addf(&arguments, ":(top,literal)%s", flags->paths.items[i]);
    for (size_t i = 0; i < flags->exclude.count; i++)
        strlist_addf(&arguments, ":(top,literal,exclude)%s", flags->exclude.items[i]);
    bool is_whole = !flags->stat && !flags->name_status && !flags->peek && !is_narrowed(flags);
    return arguments.failed ? fail_memory(err) : page_commits(review, &arguments, is_whole, err);
}

/* Runs after the diff, so that no pager hides the notes. Gives the number of files left out. */
static size_t say_notes(const struct review *review, bool is_for_person)
{
    const struct change_scan *scan = &review->scan;
    size_t left_out = 0;
    for (size_t i = 0; i < scan->changes.count; i++) {
        const struct change *change = &scan->changes.items[i];
        left_out += change->omission != NOT_OMITTED;
        if (change->omission)
            say_of_path("left out:", change->path, omission_text(change->omission));
        else if (change->hazard && is_for_person)
            say_of_path("hazard:", change->path, change->hazard);
    }
    if (is_for_person)
        say_proposal(&review->proposal);
    if (scan->special > 0)
        say("passed over %" PRIu64 " FIFO or socket file%s", scan->special, plural(scan->special));
    if (scan->ignored > 0 && !review->with_ignored)
        say("%" PRIu64 " ignored file%s changed too; --ignored shows %s", scan->ignored,
            plural(scan->ignored), scan->ignored == 1 ? "it" : "them");
    return left_out;
}

static int show_checkpoints(const struct state *state, const struct box *box,
                            const struct diff_flags *flags, struct error *err)
{
    AUTO(draft_close) struct draft draft = DRAFT_INIT;
    AUTO(box_pause_end) struct box_pause pause = BOX_PAUSE_INIT;
    uint32_t from, to = CHECKPOINT_NOW;
    TRY(checkpoint_parse(box, flags->from, &from, err));
    TRY(flags->to ? checkpoint_parse(box, flags->to, &to, err) ?: pending_settle(box, err)
                  : box_pause(box, &pause, err));
    TRY(journal_recover(state, box, err));
    TRY(checkpoint_review(state, box, from, to, &draft, err));
    box_pause_end(&pause);
    draft.review.scan.special = 0;
    int has_changes = print_diff(&draft.review, flags, err);
    if (has_changes < 0 || say_notes(&draft.review, !flags->json) == 0)
        return has_changes;
    return fail(err, -E2BIG, "this diff is not complete");
}

static int show(const struct state *state, const struct box *box, const struct diff_flags *flags,
                struct error *err)
{
    AUTO(review_close) struct review review = REVIEW_INIT;
    TRY(cli_review(state, box, flags->ignored, &review, err));
    if (flags->commits)
        return print_commits(&review, flags, err);
    int has_changes = print_diff(&review, flags, err);
    if (has_changes < 0 || say_notes(&review, !flags->json) == 0)
        return has_changes;
    return fail(
        err, -E2BIG,
        "this diff is not complete; `cordon apply --exclude PATH` applies the rest, and the "
        "box's files are in %s/boxes/%s/" COPY_FOLDER,
        state->path, box->id);
}

static int check_flags(struct call *call, struct error *err)
{
    const struct diff_flags *flags = call->flags;
    if (flags->stat + flags->name_status + flags->json + flags->text > 1)
        return fail(err, -EINVAL, "give only one of --stat, --name-status, --text and --json");
    if (flags->from ? flags->commits || flags->ignored : flags->to != NULL)
        return fail(err, -EINVAL,
                    "--to needs --from, which goes with neither --commits nor --ignored");
    return flags->commits && flags->json ? fail(err, -EINVAL, "--commits has no JSON form") : 0;
}

static int diff(struct call *call, struct error *err)
{
    struct diff_flags *flags = call->flags;
    if (selection_tidy(&flags->paths, call->box.workspace, err) < 0 ||
        selection_tidy(&flags->exclude, call->box.workspace, err) < 0)
        return say_error(err, EXIT_USAGE);
    int has_changes = (flags->from ? show_checkpoints : show)(&call->state, &call->box, flags, err);
    return has_changes < 0 ? has_changes : flags->exit_code && has_changes;
}

int verb_diff(char **argv)
{
    AUTO(flags_free) struct diff_flags flags = { 0 };
    struct call call = { diff, NEEDS_BOX, &flags, check_flags };
    const struct usage usage = {
        .synopsis = "cordon diff [BOX] [OPTIONS] [-- PATH...]",
        .summary = "Show what a box has changed, as a patch that `git apply` takes.",
        .groups = { { options, &flags } },
        .max_operands = 1,
        .paths = &flags.paths,
    };
    return call_perform(&call, &usage, argv);
}
