#include "cli/reviewing.h"

#include "cli/ui/pager.h"
#include "host/apply/journal.h"
#include "lib/base/options.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#include <ctype.h>

#define BLOCKERS_SAID_MAX 100

int cli_review(const struct state *state, const struct box *box, bool with_ignored,
               struct review *review, struct error *err)
{
    AUTO(box_pause_end) struct box_pause pause = BOX_PAUSE_INIT;
    TRY(box_pause(box, &pause, err));
    TRY(journal_recover(state, box, err));
    return review_open(state, box, with_ignored, review, err);
}

void say_paths(const struct strlist *lines)
{
    for (size_t i = 0; i < lines->count && i < BLOCKERS_SAID_MAX; i++)
        say("  %s", lines->items[i]);
    if (lines->count > BLOCKERS_SAID_MAX)
        say("  and %zu more", lines->count - BLOCKERS_SAID_MAX);
}

int say_refusal(const struct error *err, const struct apply_outcome *outcome)
{
    int code = say_error(err, err->code == -EDOM ? EXIT_USAGE : EXIT_REFUSED);
    say_paths(&outcome->blockers);
    if (outcome->blockers.count > 0)
        say("nothing was written");
    return code;
}

const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

int page_commits(struct review *review, const struct strlist *arguments, bool is_whole,
                 struct error *err)
{
    AUTO(pager_close) struct pager pager = { 0 };
    AUTO_CLOSE int log = branch_log(review, arguments, err);
    TRY(log);
    TRY(is_whole ? shown_commits_add(review->box, review->scan.head, err) : 0);
    review_release(review);
    if (lseek(log, 0, SEEK_END) == 0)
        return 0;
    lseek(log, 0, SEEK_SET);
    TRY(pager_open(&pager, err));
    int names_binary = patch_show(log, pager.out, STDOUT_FILENO, true, err);
    pager_close(&pager);
    if (names_binary > 0)
        say("some binaries are only named%s",
            strlist_has(arguments, "--text") ? "" : "; --text shows them");
    return names_binary < 0 ? names_binary : 1;
}

int ask(const char *question, const char *choices, struct error *err)
{
    for (;;) {
        fprintf(stderr, "%s ", question);
        AUTO_FREE char *line = NULL;
        size_t capacity = 0;
        int answer = getline(&line, &capacity, stdin) > 0 ? tolower((unsigned char)line[0]) : 'q';
        if (answer == 'q')
            return fail(err, -ECANCELED, "nothing was applied");
        if (answer == '\n' || (answer && strchr(choices, answer)))
            return answer == '\n' ? 'n' : answer;
    }
}

static int show_change(struct review *review, const struct change *change, struct error *err)
{
    AUTO_CLOSE int patch = review_patch(review, PATCH_READABLE, change, err);
    TRY(patch);
    AUTO(pager_close) struct pager pager = { 0 };
    TRY(pager_open(&pager, err));
    bool is_paged = pager.out != stdout;
    return patch_show(patch, is_paged ? pager.out : stderr, STDERR_FILENO, true, err);
}

/* Gives 'y' or 'n'. */
static int ask_about(struct review *review, const struct change *change, bool shows_first,
                     struct error *err)
{
    for (bool shows = shows_first;; shows = true) {
        if (shows)
            TRY(show_change(review, change, err));
        if (change->omission) {
            say_of_path("left out:", change->path, omission_text(change->omission));
            return 'n';
        }
        say_of_path(change_status(change), change->path, change_hazard(change));
        int answer = ask("Apply it? [y]es, [N]o, show the [d]iff, [q]uit:", "ynd", err);
        if (answer != 'd')
            return answer;
    }
}

int ask_about_changes(const struct state *state, const struct box *box, bool every_file,
                      struct apply_options *options, struct digest *digest, struct error *err)
{
    AUTO(review_close) struct review review = REVIEW_INIT;
    TRY(cli_review(state, box, options->with_ignored, &review, err));
    /* A running box could show one thing here, and go back to the other for the apply. */
    if (options->digest && !text_equal(options->digest, review.digest.text))
        return fail(err, -ESTALE,
                    "box %s has changed since that digest; read `cordon diff %s` again", box->name,
                    box->name);
    TRY(review_find_renames(&review, err));
    review_find_hazards(&review);
    *digest = review.digest;
    /* Kept apart until the end: a yes to a file must not answer for a folder of the same name. */
    AUTO_STRLIST struct strlist accepted = { 0 };
    for (size_t i = 0; i < review.scan.changes.count; i++) {
        const struct change *change = &review.scan.changes.items[i];
        bool is_open = every_file || apply_must_ask(options, change) ||
                       (change->partner && apply_must_ask(options, change->partner));
        if (!is_open || !change_is_listed(change) || apply_excludes(options, change))
            continue;
        int answer = ask_about(&review, change, every_file, err);
        TRY(answer);
        if (strlist_add(answer == 'y' ? &accepted : &options->exclude, change->path) < 0)
            return fail_memory(err);
    }
    return strlist_add_all(&options->accept, accepted.items) < 0 ? fail_memory(err) : 0;
}

int ask_about_commits(const struct strmap *hazards, struct apply_options *options,
                      struct error *err)
{
    for (size_t i = 0; i < hazards->keys.count; i++) {
        say_of_path("the branch changes", hazards->keys.items[i], hazards->values.items[i]);
        int answer = ask("Bring it? [y]es, [N]o, [q]uit:", "yn", err);
        TRY(answer);
        if (strlist_add(answer == 'y' ? &options->accept : &options->exclude,
                        hazards->keys.items[i]) < 0)
            return fail_memory(err);
    }
    return 0;
}
