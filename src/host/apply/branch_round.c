/* A later round: puts what is new in the box on top of the branch that an earlier apply made. The
 * branch only ever moves forward, so that it can be pushed without force. Its commits may have
 * other ids than the box's, by a signature or a rebase, so they are matched by date and message. */
#include "host/apply/branch.h"
#include "lib/base/text.h"

/* A field of this is "ID TREE DATE", a line end, and the message. */
#define COMMIT_LISTING "log", "-z", "--first-parent", "--format=%H %T %at%n%B"

struct round {
    struct strlist shipped, shipped_names; /* sorted: the listing's fields from TREE, from DATE */
    struct strlist bases; /* known commits that the box has, and the branch lacks */
    struct object_id tip;
};

static void round_free(struct round *round)
{
    strlist_free(&round->shipped);
    strlist_free(&round->shipped_names);
    strlist_free(&round->bases);
}

static const char *next_word(const char *text)
{
    return text + strcspn(text, " ") + (strchr(text, ' ') != NULL);
}

int branch_contains(const struct branch_job *job, const char *tip, const char *commit,
                    struct error *err)
{
    int code = git_capture(&job->git, GIT_ARGUMENTS("merge-base", "--is-ancestor", commit, tip), -1,
                           1, NULL, err);
    return code < 0 ? code : code == 0;
}

static int list_shipped(const struct branch_job *job, struct round *round, struct error *err)
{
    AUTO_BUF struct buf listing = { 0 };
    TRY(git_call(&job->git, GIT_ARGUMENTS(COMMIT_LISTING, "-n20000", job->previous.text), NULL,
                 &listing, err));
    for (const char *field = NULL; (field = git_next_field(&listing, field));) {
        strlist_add(&round->shipped, next_word(field));
        strlist_add(&round->shipped_names, next_word(next_word(field)));
    }
    strlist_sort(&round->shipped);
    strlist_sort(&round->shipped_names);
    return round->shipped.failed || round->shipped_names.failed ? fail_memory(err) : 0;
}

/* The new commits may bring back a version from COMMIT that the branch has since replaced. */
static int add_base(struct branch_job *job, const char *commit, struct round *round,
                    struct error *err)
{
    TRY(branch_keep_stored(job, commit, err));
    int is_there = branch_contains(job, job->previous.text, commit, err);
    TRY(is_there);
    return is_there || strlist_add(&round->bases, commit) == 0 ? 0 : fail_memory(err);
}

static int list_bases(struct branch_job *job, struct round *round, struct error *err)
{
    AUTO_STRLIST struct strlist bases = { 0 };
    TRY(branch_list_bases(job, &bases, err));
    for (size_t i = 0; i < bases.count; i++)
        TRY(add_base(job, bases.items[i], round, err));
    return 0;
}

/* The round's tip, and each base that COMMIT is the first to have. */
static int take_parents(const struct branch_job *job, const char *commit, struct round *round,
                        struct strlist *parents, struct error *err)
{
    strlist_add(parents, round->tip.text);
    for (size_t i = 0; i < round->bases.count; i++) {
        char *base = round->bases.items[i];
        int has_it = base[0] ? branch_contains(job, commit, base, err) : 0;
        TRY(has_it);
        if (has_it && strlist_add(parents, base) == 0)
            base[0] = '\0';
    }
    return parents->failed ? fail_memory(err) : 0;
}

/* Adds a commit with the files of COMMIT. It has COMMIT's author and message only if IS_NEW. */
static int add_commit(struct branch_job *job, const char *commit, bool is_new, struct round *round,
                      struct error *err)
{
    AUTO_STRLIST struct strlist parents = { 0 };
    struct object_id tree, reached;
    TRY(take_parents(job, commit, round, &parents, err));
    TRY(branch_tree_of(job, commit, &tree, err));
    if (is_new)
        return branch_remake(job, commit, tree.text, &parents, &round->tip, err);
    TRY(branch_tree_of(job, round->tip.text, &reached, err));
    if (parents.count == 1 && text_equal(tree.text, reached.text))
        return 0;
    AUTO_BUF struct buf message = { 0 };
    buf_printf(&message, "%s box %s\n",
               parents.count > 1 ? "Merge the newer base of" : "Rework the earlier commits of",
               job->review->box->name);
    return branch_commit(job, tree.text, &parents, &message, &round->tip, err);
}

/* Of several rewritten commits in a row, only the last is added. */
static int add_commits(struct branch_job *job, const struct buf *listing, struct round *round,
                       struct error *err)
{
    const char *done = NULL;
    for (const char *field = NULL; (field = git_next_field(listing, field));)
        done = strlist_has_sorted(&round->shipped, next_word(field)) ? field : done;
    struct object_id rewritten = { "" };
    for (const char *field = done; (field = git_next_field(listing, field));) {
        if (strlist_has_sorted(&round->shipped_names, next_word(next_word(field)))) {
            rewritten = object_id_in(field);
            continue;
        }
        TRY(rewritten.text[0] ? add_commit(job, rewritten.text, false, round, err) : 0);
        rewritten.text[0] = '\0';
        TRY(add_commit(job, object_id_in(field).text, true, round, err));
    }
    return rewritten.text[0] ? add_commit(job, rewritten.text, false, round, err) : 0;
}

int branch_advance(struct branch_job *job, struct strlist *parents, struct error *err)
{
    AUTO(round_free) struct round round = { .tip = job->previous };
    AUTO_BUF struct buf range = { 0 }, listing = { 0 };
    int is_ahead =
        job->tip.text[0] ? branch_contains(job, job->tip.text, job->previous.text, err) : 0;
    if (is_ahead != 0)
        return is_ahead < 0 ? is_ahead : strlist_add(parents, job->tip.text);
    if (job->tip.text[0]) {
        TRY(branch_range(job, false, &range, err));
        TRY(list_shipped(job, &round, err));
        TRY(list_bases(job, &round, err));
        TRY(git_call(&job->git, GIT_ARGUMENTS(COMMIT_LISTING, "--reverse", "--stdin"), &range,
                     &listing, err));
        TRY(add_commits(job, &listing, &round, err));
    }
    TRY(take_parents(job, job->tip.text, &round, parents, err));
    job->tip = round.tip;
    return 0;
}
