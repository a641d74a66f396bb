#include "workspace/apply.h"

#include "base/path.h"
#include "base/text.h"
#include "store/audit.h"
#include "workspace/journal.h"
#include "workspace/merge.h"

void apply_options_free(struct apply_options *options)
{
    strlist_free(&options->accept);
    strlist_free(&options->exclude);
}

void apply_outcome_free(struct apply_outcome *outcome)
{
    strlist_free(&outcome->blockers);
    strmap_free(&outcome->hazards);
    free(outcome->branch);
    *outcome = (struct apply_outcome){ 0 };
}

static void planner_close(struct planner *planner)
{
    close_fd(&planner->root);
    changes_free(&planner->steps);
}

static int planner_open(const struct box *box, struct planner *planner, struct error *err)
{
    planner->root = open_exactly(box->workspace, O_PATH | O_DIRECTORY);
    if (planner->root < 0)
        return fail(err, planner->root, "cannot open the workspace %s: %m; put it back there",
                    box->workspace);
    return 0;
}

int apply_audit(const struct state *state, const struct box *box, const char *event,
                const struct apply_record *record, struct error *err)
{
    AUTO(audit_close) struct audit *audit = NULL;
    TRY(audit_open(state, box, &audit, err));
    const char *branch = record->branch && record->branch[0] ? record->branch : NULL;
    return audit_record(audit, event, SOURCE_HOST,
                        json_pack("{s:s, s:I, s:o}", "digest", record->digest, "files",
                                  (json_int_t)record->taken.count, "branch", json_lossy(branch)),
                        err);
}

static int refuse_unreviewed(const struct review *review, const struct apply_options *options,
                             struct apply_outcome *outcome, struct error *err)
{
    if (options->digest && text_equal(options->digest, review->digest.text))
        return 0;
    AUTO_STRLIST struct strlist unseen = { 0 };
    TRY(review_find_unseen(review, &unseen, err));
    for (size_t i = 0; i < unseen.count; i++)
        TRY(blocker_add(&outcome->blockers, unseen.items[i], "not as the last diff showed it",
                        err));
    const struct changes *changes = &review->survey.changes;
    for (size_t i = 0; options->digest && unseen.count == 0 && i < changes->count; i++)
        TRY(blocker_add(&outcome->blockers, changes->items[i].path, "is among them now", err));
    const char *name = review->box->name, *flag = review->with_ignored ? " --ignored" : "";
    if (options->digest)
        return fail(err, -ESTALE,
                    "the changes of box %s do not have that digest; read `cordon diff %s%s` again",
                    name, name, flag);
    if (unseen.count > 0)
        return fail(err, -ESTALE,
                    "box %s has changed since its last diff; read `cordon diff %s%s` again", name,
                    name, flag);
    return 0;
}

static int choose(const struct review *review, const struct apply_options *options,
                  struct apply_record *record, struct apply_outcome *outcome, struct error *err)
{
    const struct changes *changes = &review->survey.changes;
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        if (apply_excludes(options, change)) {
            outcome->excluded += change->obstacle || change_is_listed(change);
        } else if (change->obstacle) {
            TRY(blocker_add(&outcome->blockers, change->path, obstacle_text(change->obstacle),
                            err));
        } else {
            struct change *taken = changes_add(&record->taken, change->path, NULL, &change->after);
            if (!taken)
                return fail_memory(err);
            taken->flags = change->flags & CHANGE_IGNORED;
            outcome->files += change_is_listed(change);
        }
    }
    if (outcome->blockers.count > 0)
        return fail(err, -E2BIG, "these cannot be applied; leave each out with --exclude PATH");
    return 0;
}

static int plan_merge(struct review *review, const struct apply_options *options,
                      struct apply_record *record, struct apply_outcome *outcome, struct error *err)
{
    AUTO(planner_close)
    struct planner planner = { .keep = &review->contents, .conflicts = &outcome->blockers };
    TRY(planner_open(review->box, &planner, err));
    const struct changes *changes = &review->survey.changes;
    for (size_t i = 0; i < changes->count; i++) {
        if (apply_excludes(options, &changes->items[i]))
            continue;
        int merged = merge_change(review, &planner, &changes->items[i], err);
        TRY(merged);
        outcome->merged += (size_t)merged;
    }
    TRY(planner_add_folders(&planner, err));
    if (outcome->blockers.count > 0)
        return fail(err, -EEXIST,
                    "the box's work conflicts with yours; change your side, leave each out with "
                    "--exclude PATH, or take it all with --branch NAME and merge with git");
    TRY(planner_add_pruning(&planner, err));
    return changes_move(&record->steps, &planner.steps) < 0 ? fail_memory(err) : 0;
}

/* It has the box's files, which are the base from now on, and the user's, for an undo. */
static int keep_pack(const struct review *review, struct error *err)
{
    const struct pack_name name = pack_name(review->contents.new_pack);
    AUTO_CLOSE int packs = make_folders_beneath(review->box->fd, CONTENTS_FOLDER, 0700);
    if (packs < 0 || fsync(review->contents.new_fd) < 0 ||
        renameat(review->scratch.dir, name.text, packs, name.text) < 0 || fsync(packs) < 0)
        return fail(err, -errno, "cannot write in %s: %m", review->state->path);
    return 0;
}

static void drop_pack(const struct box *box, const struct turn *turn, uint64_t pack)
{
    AUTO_CLOSE int packs = open_beneath(box->fd, CONTENTS_FOLDER, O_PATH | O_DIRECTORY);
    if (!journal_is_pending(turn))
        unlinkat(packs, pack_name(pack).text, 0);
}

/* Gives 1 if the box may have committed a file that this apply passes over as ignored. */
static int leaves_committed_files(const struct review *review, const struct box_git *git,
                                  struct error *err)
{
    if (review->with_ignored || review->survey.ignored == 0)
        return 0;
    AUTO_BUF struct buf paths = { 0 };
    AUTO_CHANGES struct changes base = { 0 };
    AUTO(history_free) struct history history = { 0 };
    const char *start = review->origin.head;
    TRY(git_call(&git->git,
                 start[0] ? GIT_ARGUMENTS("diff-tree", "-r", "-z", "--name-only", "--diff-filter=d",
                                          "--ignore-submodules", start, "HEAD")
                          : GIT_ARGUMENTS("ls-tree", "-r", "-z", "--name-only", "HEAD"),
                 NULL, &paths, err));
    TRY(base_load(review->box->fd, &base, err));
    TRY(history_load(review->box->fd, &history, err));
    size_t at = 0;
    for (const char *path; (path = git_next_field(&paths, &at));) {
        const struct change *known = changes_find(&review->survey.changes, path)
                                         ?: changes_find(&history.applied, path)
                                         ?: changes_find(&base, path);
        if (!known || (known->flags & CHANGE_IGNORED))
            return 1;
    }
    return 0;
}

/* Once all of the files have arrived, the commits that led to them hold no unapplied work. */
static void note_head(const struct review *review, struct apply_record *record,
                      struct apply_outcome *outcome)
{
    AUTO(box_git_free) struct box_git git = { 0 };
    struct error ignored;
    enum git_use use = review->survey.git_use;
    outcome->has_commits = commits_are_unapplied(review->state, review->box, use, &ignored) > 0;
    if (outcome->has_commits && use == GIT_USED && outcome->excluded == 0 &&
        box_git_open(review->state, review->box, &git, &ignored) == 0 &&
        leaves_committed_files(review, &git, &ignored) == 0)
        box_git_head(&git, record->head, &ignored);
}

static int apply_to_tree(struct review *review, const struct turn *turn,
                         const struct apply_options *options, struct apply_record *record,
                         struct apply_outcome *outcome, struct error *err)
{
    const struct box *box = review->box;
    review_find_hazards(review);
    TRY(apply_refuse_hazards(options, &review->survey.changes, outcome, err));
    /* Before the user's tree is read, so that the time for it to change in is short. */
    note_head(review, record, outcome);
    if (record->taken.count == 0)
        return 0;
    TRY(plan_merge(review, options, record, outcome, err));
    record->pack = review->contents.new_pack;
    TRY(apply_audit(review->state, box, "apply", record, err));
    if (keep_pack(review, err) == 0 &&
        journal_run(box, turn, record_count(box->fd) + 1, record, NULL, err) == 0)
        return 0;
    drop_pack(box, turn, record->pack);
    apply_audit(review->state, box, "apply_failed", record, &(struct error){ 0 });
    return error_code(err->code);
}

int workspace_apply(const struct state *state, const struct box *box,
                    const struct apply_options *options, struct apply_outcome *outcome,
                    struct error *err)
{
    AUTO(turn_end) struct turn turn = TURN_INIT;
    AUTO(review_close) struct review review = REVIEW_INIT;
    AUTO(record_free) struct apply_record record = { 0 };
    TRY(turn_take(state, box, &turn, err));
    TRY(review_open_in_turn(state, box, options->with_ignored, &review, err));
    outcome->digest = review.digest;
    text_copy(record.digest, sizeof record.digest, review.digest.text);
    TRY(refuse_unreviewed(&review, options, outcome, err));
    TRY(review_find_renames(&review, err));
    TRY(choose(&review, options, &record, outcome, err));
    return options->branch ? branch_create(&review, options, &record, outcome, err)
                           : apply_to_tree(&review, &turn, options, &record, outcome, err);
}

static int plan_undo(struct planner *planner, const struct changes *steps, struct error *err)
{
    for (size_t i = 0; i < steps->count; i++) {
        const struct change *step = &steps->items[i];
        /* A folder that was only passed through; if it is needed, that is seen to below. */
        if (S_ISDIR(step->before.mode) && S_ISDIR(step->after.mode))
            continue;
        struct version found;
        int result = planner_look(planner, step->path, &found, err);
        if (result == 0 || (result == 1 && !step->after.mode))
            result = planner_want(planner, step, &found, &step->after, &step->before, err);
        TRY(result);
        if (result == 1)
            TRY(blocker_add(planner->conflicts, step->path, "changed since the apply", err));
    }
    TRY(planner_add_folders(planner, err));
    if (planner->conflicts->count > 0)
        return fail(err, -EEXIST, "an undo would lose your later edits; take those back first");
    return 0;
}

static int undo_in_tree(const struct state *state, const struct box *box, const struct turn *turn,
                        struct apply_record *record, struct apply_outcome *outcome,
                        struct error *err)
{
    AUTO(planner_close) struct planner planner = { .conflicts = &outcome->blockers };
    TRY(planner_open(box, &planner, err));
    TRY(plan_undo(&planner, &record->steps, err));
    TRY(apply_audit(state, box, "undo", record, err));
    if (journal_run(box, turn, record_count(box->fd), record, &planner.steps, err) < 0) {
        apply_audit(state, box, "undo_failed", record, &(struct error){ 0 });
        return error_code(err->code);
    }
    drop_pack(box, turn, record->pack);
    /* If this fails, the next apply asks for a diff first, which does no harm. */
    seen_include(box, &record->taken, &(struct error){ 0 });
    return 0;
}

int workspace_undo(const struct state *state, const struct box *box, struct apply_outcome *outcome,
                   struct error *err)
{
    AUTO(turn_end) struct turn turn = TURN_INIT;
    AUTO(record_free) struct apply_record record = { 0 };
    TRY(turn_take(state, box, &turn, err));
    /* Whoever runs an interrupted undo again does not mean to go back a second step. */
    if (turn.finished_undo)
        return 0;
    size_t number = record_count(box->fd);
    if (number == 0)
        return fail(err, -ENOENT, "box %s has no apply to undo", box->name);
    TRY(record_load(box->fd, number, &record, err));
    text_copy(outcome->digest.text, sizeof outcome->digest.text, record.digest);
    outcome->files = record.taken.count;
    if (!record.branch[0])
        return undo_in_tree(state, box, &turn, &record, outcome, err);
    TRY(branch_remove(state, box, number, &record, err));
    outcome->branch = take_ptr(&record.branch);
    return 0;
}
