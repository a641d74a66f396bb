/* What a branch that exists already allows: whether it is this box's to advance, and whether the
 * user has been shown all the commits that a push would send. */
#include "host/apply/branch.h"

#include "host/apply/steps.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

int branch_find_round(const struct box *box, const char *name, size_t before,
                      struct apply_record *record, struct error *err)
{
    for (size_t number = before - 1; number > box->inherited_applies; number--) {
        record_free(record);
        *record = (struct apply_record){ 0 };
        TRY(record_load(box->fd, number, record, err));
        if (text_equal(record->branch, name))
            return (int)number;
    }
    record_free(record);
    *record = (struct apply_record){ 0 };
    return 0;
}

int branch_check_name(struct branch_job *job, struct error *err)
{
    const struct box *box = job->review->box;
    const char *name = job->options->branch;
    const struct git git = repository_git(&job->user);
    AUTO_FREE char *ref = text_format("refs/heads/%s", name);
    AUTO_FREE char *lines = strdup(buf_text(&job->user.refs));
    if (!ref || !lines)
        return fail_memory(err);
    if (name[0] == '-' || text_equal(name, "HEAD") || text_equal(name, "@") ||
        git_call(&git, GIT_ARGUMENTS("check-ref-format", ref), NULL, NULL, err) < 0)
        return fail(err, -EDOM, "'%s' cannot name a branch; see `git help check-ref-format`", name);
    int round = branch_find_round(box, name, record_count(box->fd) + 1, &job->earlier, err);
    TRY(round);
    for (char *rest = lines; rest;) {
        const char *line = strsep(&rest, "\n"), *existing = strchr(line, ' ');
        if (existing && round > 0 && text_equal(existing + 1, ref))
            job->previous = object_id_in(line);
        else if (existing && (path_within(existing + 1, ref) || path_within(ref, existing + 1)))
            return fail(err, -EEXIST, "the branch %s exists already; choose another name",
                        text_after(existing + 1, "refs/heads/") ?: name);
    }
    return 0;
}

int branch_refuse_moved(const struct branch_job *job, struct error *err)
{
    const char *name = job->options->branch;
    if (!job->previous.text[0] || text_equal(job->previous.text, job->earlier.tip))
        return 0;
    int is_synced = job->earlier.sync != job->review->origin.sync && job->tip.text[0]
                        ? branch_contains(job, job->tip.text, job->previous.text, err)
                        : 0;
    if (is_synced != 0)
        return is_synced < 0 ? is_synced : 0;
    return fail(err, -EEXIST,
                "you have moved the branch %s since box %s wrote it; run `git switch --detach %s` "
                "and `cordon sync %s` to give the box those commits, then apply again",
                name, job->review->box->name, name, job->review->box->name);
}

/* A round ends in the user's commit plus the diff. So what a sync or a rewind has taken out of the
 * box would leave the branch too, and no diff would show that. */
int branch_refuse_lost_base(const struct branch_job *job, struct error *err)
{
    const struct box *box = job->review->box;
    const char *name = job->options->branch;
    AUTO_STRLIST struct strlist heads = { 0 };
    AUTO_BUF struct buf lacking = { 0 };
    TRY(job->previous.text[0] ? origin_list_heads(box->fd, &heads, err) : 0);
    if (heads.count == 0)
        return 0;
    TRY(git_call(&job->git,
                 GIT_ARGUMENTS("rev-list", job->previous.text, "--not", job->start.text,
                               job->tip.text[0] ? job->tip.text : NULL),
                 NULL, &lacking, err));
    for (size_t i = 0; i < heads.count; i++)
        if (strstr(buf_text(&lacking), heads.items[i]))
            return fail(err, -EEXIST,
                        "the branch %s has your commit %.12s, which box %s has lost by a sync or a "
                        "rewind; run `git switch --detach %s` and `cordon sync %s`, or choose "
                        "another name",
                        name, heads.items[i], box->name, name, box->name);
    return 0;
}

/* Appends what the earlier rounds change in all, and in each commit that is not yet pushed. */
static int list_earlier_changes(const struct branch_job *job, struct changes *list,
                                struct error *err)
{
    AUTO_STRLIST struct strlist known = { 0 };
    AUTO_BUF struct buf range = { .limit = GIT_OUTPUT_MAX }, commits = { 0 };
    struct object_id base;
    bool has_base =
        git_call_for_id(&job->git, GIT_ARGUMENTS("merge-base", job->start.text, job->previous.text),
                        NULL, &base, NULL) == 0;
    TRY(branch_compare(job, has_base ? base.text : job->start.text, job->previous.text, list, err));
    if (branch_known_tips(job, false, &known) < 0)
        return fail_memory(err);
    buf_printf(&range, "%s\n", job->previous.text);
    git_put_ids(&range, "^", &known);
    TRY(git_call(&job->git, GIT_ARGUMENTS("rev-list", "--stdin"), &range, &commits, err));
    return git_list_changes(&job->git, GIT_ARGUMENTS(DIFF_TREE, "--stdin", "-c", "--raw", "--root"),
                            &commits, list, err);
}

/* The path would stay in the earlier commits, and the new ones would take its changes back. */
int branch_refuse_late_exclusion(const struct branch_job *job, struct apply_outcome *outcome,
                                 struct error *err)
{
    AUTO_CHANGES struct changes earlier = { 0 };
    if (!job->previous.text[0] || job->excluded.count == 0)
        return 0;
    TRY(list_earlier_changes(job, &earlier, err));
    changes_sort_distinct(&earlier);
    for (EACH_CHANGE(at, &earlier))
        if (paths_cover(&job->excluded, at->path))
            TRY(blocker_add(&outcome->blockers, at->path, "an earlier apply brought it", err));
    if (outcome->blockers.count == 0)
        return 0;
    return fail(err, -EEXIST,
                "--exclude cannot take a path out of the commits that the branch %s has already; "
                "have the box change it, or choose another name",
                job->options->branch);
}

int branch_refuse_checked_out(const struct branch_job *job, struct error *err)
{
    const struct git git = repository_git(&job->user);
    AUTO_FREE char *ref = text_format("refs/heads/%s", job->options->branch);
    AUTO_BUF struct buf place = { 0 };
    TRY(ref ? git_call(&git, GIT_ARGUMENTS("for-each-ref", "--format=%(worktreepath)", ref), NULL,
                       &place, err)
            : fail_memory(err));
    if (place.len <= 1)
        return 0;
    return fail(err, -EEXIST,
                "the branch %s is checked out in %.*s, whose files would not follow it; run `git "
                "switch --detach` there, and apply again",
                job->options->branch, (int)place.len - 1, place.data);
}

int branch_note_read(const struct branch_job *job, struct error *err)
{
    const struct review *review = job->review;
    bool is_read = job->options->digest || faccessat(review->box->fd, LAST_DIFF_FILE, F_OK, 0) == 0;
    return is_read || !job->adds_uncommitted
               ? shown_commits_add(review->box, review->digest.text, err)
               : 0;
}

/* A round with the diff that the box has now adds nothing to what this push names. */
static bool was_read(const struct branch_job *job, const struct apply_record *round,
                     const struct strlist *shown)
{
    const char *head = job->review->scan.head;
    if (!strlist_has(shown, round->digest) && !text_equal(round->digest, job->review->digest.text))
        return false;
    return !round->commits[0] || strlist_has(shown, round->commits) ||
           (strlist_has(shown, head) && branch_contains(job, head, round->commits, NULL) == 1);
}

/* An earlier round's commits go out with this one, unless they were pushed. */
static int refuse_unread_rounds(const struct branch_job *job, const struct strlist *shown,
                                struct error *err)
{
    const struct box *box = job->review->box;
    const char *name = job->options->branch;
    AUTO(record_free) struct apply_record record = { 0 };
    for (int number = (int)record_count(box->fd) + 1; job->previous.text[0];) {
        number = branch_find_round(box, name, (size_t)number, &record, err);
        if (number <= 0 || record.pushed[0])
            return number < 0 ? number : 0;
        if (!was_read(job, &record, shown))
            return fail(err, -EPERM,
                        "the branch %s has work from an earlier apply that no `cordon diff` or "
                        "`diff --commits` showed; read it with `git log -p %s` and push with git, "
                        "or choose another name",
                        name, name);
        if (!record.previous[0])
            break;
    }
    return 0;
}

int branch_refuse_unread(const struct branch_job *job, struct apply_outcome *outcome,
                         struct error *err)
{
    const struct review *review = job->review;
    AUTO_STRLIST struct strlist shown = { 0 };
    TRY(shown_commits_load(review->box, &shown, err));
    outcome->has_unread_commits = !job->options->squash &&
                                  !strlist_has(&shown, review->scan.head) &&
                                  !text_equal(review->scan.head, review->origin.head);
    if (outcome->has_unread_commits)
        return fail(
            err, -EPERM,
            "commits can hold what the diff does not show; before a push, read `cordon diff "
            "%s --commits`, or give --squash",
            review->box->name);
    return refuse_unread_rounds(job, &shown, err);
}
