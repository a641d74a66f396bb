/* The user's side of `apply --branch`: one pack, and one ref. */
#include "host/apply/branch.h"

#include "host/apply/transaction.h"
#include "host/git/git_config.h"
#include "lib/base/copy.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define TEMPORARY_NAME "tmp_cordon"

static void job_free(struct branch_job *job)
{
    repository_free(&job->user);
    box_git_free(&job->box_git);
    free(job->user_objects);
    free(job->filtered_objects);
    strmap_free(&job->settings);
    changes_free(&job->start_files);
    changes_free(&job->base);
    strlist_free(&job->excluded);
    changes_free(&job->shown);
    changes_free(&job->ends);
    changes_free(&job->uncommitted);
    changes_free(&job->last);
    changes_free(&job->upstream);
    filters_free(&job->filters);
    filters_free(&job->end_filters);
    strmap_free(&job->stored);
    record_free(&job->earlier);
}

/* OLD is "" for a ref that must not exist, and NEW is "" to remove it. */
static int update_branch(const struct repository *repository, const char *name, const char *new,
                         const char *old, struct error *err)
{
    struct stat owner;
    AUTO_FREE char *ref = text_format("refs/heads/%s", name);
    AUTO_STRMAP struct strmap settings = { 0 };
    if (!ref || repository_disable_hooks(repository, &settings) < 0 ||
        stat(repository->common_dir, &owner) < 0)
        return fail(err, -errno, "cannot use %s: %m", repository->common_dir);
    struct git git = repository_git(repository);
    git.trust = GIT_AS_USER_CONFINED;
    git.writable = repository->common_dir;
    git.settings = &settings;
    git.uid = owner.st_uid;
    git.gid = owner.st_gid;
    return git_call(
        &git,
        new[0] ? GIT_ARGUMENTS("update-ref", "--no-deref", "-m", "cordon apply", ref, new, old)
               : GIT_ARGUMENTS("update-ref", "--no-deref", "-d", ref, old),
        NULL, NULL, err);
}

/* Verifies the pack of all that the user's repository lacks, and gives its name: "" for none. */
static int make_pack(const struct branch_job *job, struct object_id *id, struct error *err)
{
    const struct scratch *scratch = &job->review->scratch;
    AUTO_STRLIST struct strlist tips = { 0 };
    AUTO_FREE char *pack_path = path_join(scratch->path, "branch.pack");
    AUTO_FREE char *index_path = path_join(scratch->git_dir, "branch.idx");
    if (repository_tips(&job->user, "", &tips) < 0 || !pack_path || !index_path)
        return fail_memory(err);
    AUTO_CLOSE int pack = branch_pack(job, &job->git, &tips, "branch.pack", err);
    TRY(pack);
    uint32_t objects = 0;
    id->text[0] = '\0';
    if (pread(pack, &objects, sizeof objects, 8) == sizeof objects && objects == 0)
        return 0;
    return git_call_for_id(&job->git,
                           GIT_ARGUMENTS("-c", "pack.writeReverseIndex=false", "index-pack",
                                         repository_pack_check(&job->user), "-o", index_path,
                                         pack_path),
                           NULL, id, err);
}

/* Gives 1 if it made the file, and 0 if git had it already. */
static int install_file(int scratch, const char *source, int packs, const char *name)
{
    struct stat owner;
    if (faccessat(packs, name, F_OK, 0) == 0)
        return 0;
    AUTO_CLOSE int from = open_beneath(scratch, source, O_RDONLY | O_NONBLOCK);
    TRY(from);
    unlinkat(packs, TEMPORARY_NAME, 0);
    AUTO_CLOSE int to = create_beneath(packs, TEMPORARY_NAME, O_WRONLY | O_EXCL, 0444);
    TRY(to);
    off_t size = lseek(from, 0, SEEK_END);
    int result = size < 0 ? last_errno() : copy_whole(from, to, (uint64_t)size);
    if (result == 0 &&
        (fstat(packs, &owner) < 0 ||
         (geteuid() == 0 && fchown(to, owner.st_uid, owner.st_gid) < 0) || fsync(to) < 0 ||
         renameat(packs, TEMPORARY_NAME, packs, name) < 0 || fsync(packs) < 0))
        result = last_errno();
    unlinkat(packs, TEMPORARY_NAME, 0);
    return result < 0 ? result : 1;
}

static int set_ref(const struct branch_job *job, struct transaction *txn, struct error *err)
{
    const struct box *box = job->review->box;
    const struct apply_record *record = txn->record;
    TRY(update_branch(&job->user, record->branch, record->tip, record->previous, err));
    int result = transaction_log(txn, NULL, err)
                     ?: record_save(box->fd, record_count(box->fd) + 1, record, err);
    /* The pack must stay for as long as the branch does. */
    if (result < 0 && update_branch(&job->user, record->branch, record->previous, record->tip,
                                    &(struct error){ 0 }) < 0)
        return 0;
    return result;
}

/* Git sees a pack once it has an index, so the index is installed second. */
static int install_pack_and_ref(const struct branch_job *job, const char *id,
                                struct transaction *txn, struct error *err)
{
    AUTO_CLOSE int objects = open(job->user_objects, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int packs = make_folders_beneath(objects, "pack", 0777);
    AUTO_FREE char *pack = text_format("pack-%s.pack", id);
    AUTO_FREE char *index = text_format("pack-%s.idx", id);
    if (!id[0] || !pack || !index)
        return id[0] ? fail_memory(err) : set_ref(job, txn, err);
    int scratch = job->review->scratch.dir;
    int made = packs < 0 ? packs : install_file(scratch, "branch.pack", packs, pack);
    int result = made < 0 ? made : install_file(scratch, "git/branch.idx", packs, index);
    result = result < 0 ? fail(err, result, "cannot write in %s: %m", job->user_objects)
                        : set_ref(job, txn, err);
    if (result < 0 && made == 1) {
        unlinkat(packs, index, 0);
        unlinkat(packs, pack, 0);
    }
    return result;
}

static int open_repositories(struct branch_job *job, struct error *err)
{
    const struct box *box = job->review->box;
    if (!job->review->origin.is_repository)
        return fail(err, -ENOENT,
                    "box %s did not start from a git repository, so it has no commits; apply it "
                    "without --branch",
                    box->name);
    TRY(repository_open(box->workspace, &job->user, err));
    return branch_open_scratch(job, err);
}

/* Moves the tip to the finished branch. */
static int build(struct branch_job *job, struct changes *taken, struct apply_outcome *outcome,
                 struct error *err)
{
    AUTO(carried_free) struct carried carried = { 0 };
    struct object_id tree;
    if (!job->options->squash)
        TRY(branch_fetch(job, err));
    TRY(branch_refuse_moved(job, err));
    TRY(branch_refuse_lost_base(job, err));
    if (job->options->is_for_push)
        TRY(branch_refuse_unread(job, outcome, err));
    if (job->tip.text[0])
        TRY(branch_compare(job, job->start.text, job->tip.text, &job->ends, err));
    TRY(branch_list_carried(job, &carried, err));
    TRY(branch_load_diffs(job, taken, err));
    TRY(branch_refuse_late_exclusion(job, outcome, err));
    TRY(branch_build_tree(job, &carried, &tree, err));
    TRY(branch_replay(job, &carried, &tree, err));
    if (!job->tip.text[0])
        return fail(err, -ENOENT, "box %s has no commit and no change to put on a branch",
                    job->review->box->name);
    return 0;
}

static int write_branch(const struct branch_job *job, struct apply_record *record,
                        struct error *err)
{
    const struct review *review = job->review;
    struct object_id pack;
    TRY(make_pack(job, &pack, err));
    if (!job->options->squash) {
        text_copy(record->head, sizeof record->head, review->scan.head);
        if (!text_equal(review->scan.head, review->origin.head))
            text_copy(record->commits, sizeof record->commits, review->scan.head);
    }
    text_copy(record->tip, sizeof record->tip, job->tip.text);
    text_copy(record->previous, sizeof record->previous, job->previous.text);
    if (job->previous.text[0])
        text_copy(record->request, sizeof record->request, job->earlier.request);
    if (!(record->branch = strdup(job->options->branch)))
        return fail_memory(err);
    AUTO(transaction_close) struct transaction txn = { 0 };
    TRY(transaction_open(review->state, review->box, false, record, &txn, err));
    return transaction_end(&txn, install_pack_and_ref(job, pack.text, &txn, err), err);
}

/* Signing comes after the check, so that the user's key signs nothing that is refused. */
int branch_create(struct review *review, const struct apply_options *options,
                  struct apply_record *record, struct apply_outcome *outcome, struct error *err)
{
    AUTO(job_free) struct branch_job job = { .review = review, .options = options };
    AUTO(carried_free) struct carried carried = { 0 };
    TRY(open_repositories(&job, err));
    TRY(branch_check_name(&job, err));
    TRY(review_refuse_stale_branch(review, err));
    TRY(build(&job, &record->taken, outcome, err));
    outcome->previous = job.previous;
    if (!text_equal(job.tip.text, job.previous.text)) {
        TRY(job.previous.text[0] ? branch_refuse_checked_out(&job, err) : 0);
        TRY(branch_list_carried(&job, &carried, err));
        TRY(branch_check(&job, &carried, outcome, err));
        TRY(branch_replay_signed(&job, err));
        TRY(branch_copy_lfs_objects(&job, &carried.own, err));
        TRY(branch_note_read(&job, err));
        TRY(write_branch(&job, record, err));
    }
    outcome->tip = job.tip;
    SWAP(outcome->proposal, review->proposal);
    return 0;
}

/* `git log` leaves out the headers that it does not know, and a box could fill those. */
static int log_other_headers(const struct branch_job *job, const struct buf *range, int log,
                             struct error *err)
{
    AUTO_BUF struct buf raw = { 0 };
    AUTO_BUF struct buf others = { .limit = GIT_OUTPUT_MAX };
    TRY(git_call(&job->git, GIT_ARGUMENTS("log", "--stdin", "--reverse", "--format=raw"), range,
                 &raw, err));
    git_put_other_headers(buf_text(&raw), &others);
    int result = others.failed
                     ?: lseek(log, 0, SEEK_END) < 0 ? last_errno()
                                                    : fd_write_all(log, others.data, others.len);
    return result < 0 ? fail(err, result, "cannot write the commits: %m") : 0;
}

int branch_log(struct review *review, const struct strlist *arguments, struct error *err)
{
    AUTO(job_free) struct branch_job job = { .review = review };
    AUTO_BUF struct buf range = { 0 };
    TRY(open_repositories(&job, err));
    TRY(branch_fetch(&job, err));
    TRY(branch_range(&job, false, &range, err));
    AUTO_CLOSE int log = scratch_file(&review->scratch, "log", err);
    TRY(log);
    AUTO_STRLIST struct strlist words = { 0 };
    strlist_add_all(&words, (char *const[]){ "log", "--stdin", "--reverse", "--topo-order", "-M",
                                             "--format=fuller", "--diff-merges=first-parent",
                                             "--ignore-submodules=none", NULL });
    if (strlist_add_all(&words, arguments->items) < 0)
        return fail_memory(err);
    /* The user's attributes could turn a patch off, and are not needed to read one. */
    unlinkat(review->scratch.dir, "git/info/attributes", 0);
    job.git.settings = NULL;
    if (job.tip.text[0]) {
        TRY(git_call_to_file(&job.git, (const char *const *)words.items, &range, log, err));
        TRY(log_other_headers(&job, &range, log, err));
    }
    return take_fd(&log);
}

/* Removes the record first. A record without its branch would make the work seem applied. */
static int undo_branch(const struct repository *repository, size_t number, bool has_branch,
                       struct transaction *txn, struct error *err)
{
    const struct apply_record *record = txn->record;
    TRY(transaction_log(txn, NULL, err));
    if (unlinkat(txn->box->fd, record_name(number).text, 0) < 0)
        return fail(err, -errno, "cannot remove the record of the apply: %m");
    if (!has_branch ||
        update_branch(repository, record->branch, record->previous, record->tip, err) == 0)
        return 0;
    record_save(txn->box->fd, number, record, NULL);
    return error_code(err->code);
}

int branch_remove(const struct state *state, const struct box *box, size_t number,
                  const struct apply_record *record, struct error *err)
{
    AUTO(repository_free) struct repository repository = { 0 };
    TRY(repository_open(box->workspace, &repository, err));
    const struct git git = repository_git(&repository);
    AUTO_FREE char *ref = text_format("refs/heads/%s", record->branch);
    AUTO_FREE char *expected = text_format("%s \n", record->tip);
    AUTO_BUF struct buf found = { 0 };
    if (!ref || !expected)
        return fail_memory(err);
    TRY(git_call(&git, GIT_ARGUMENTS("for-each-ref", "--format=%(objectname) %(worktreepath)", ref),
                 NULL, &found, err));
    if (found.len > 0 && !text_equal(buf_text(&found), expected))
        return fail(err, -EEXIST,
                    "the branch %s is checked out or has moved since; switch away from it or "
                    "remove it with git, then undo",
                    record->branch);
    AUTO(transaction_close) struct transaction txn = { 0 };
    TRY(transaction_open(state, box, true, record, &txn, err));
    return transaction_end(&txn, undo_branch(&repository, number, found.len > 0, &txn, err), err);
}
