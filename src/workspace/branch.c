/* The user's side of `apply --branch`: one pack, and one new ref. */
#include "workspace/branch.h"

#include "base/path.h"
#include "base/text.h"
#include "workspace/copy.h"

#define DRAFT "tmp_cordon"

static void branching_free(struct branching *branching)
{
    repository_free(&branching->user);
    box_git_free(&branching->box_git);
    free(branching->user_objects);
}

static int find_repository(const struct box *box, struct repository *repository, struct error *err)
{
    int result = repository_find(box->workspace, repository);
    if (result < 0)
        return fail(err, result, "%s is not the top of a git repository", box->workspace);
    return 0;
}

/* OLD is "" for a ref that must not exist, and NEW is "" to remove it. */
static int update_branch(const struct repository *repository, const char *name, const char *new,
                         const char *old, struct error *err)
{
    struct stat owner;
    AUTO_FREE char *ref = text_format("refs/heads/%s", name);
    if (!ref || stat(repository->common_dir, &owner) < 0)
        return fail(err, -errno, "cannot use %s: %m", repository->common_dir);
    struct git git = repository_git(repository);
    git.trust = GIT_AS_USER_CONFINED;
    git.writable = repository->common_dir;
    git.uid = owner.st_uid;
    git.gid = owner.st_gid;
    return git_call(
        &git,
        new[0] ? GIT_ARGUMENTS("update-ref", "--no-deref", "-m", "cordon apply", ref, new, old)
               : GIT_ARGUMENTS("update-ref", "--no-deref", "-d", ref, old),
        NULL, NULL, err);
}

static int refuse_name(const struct repository *repository, const char *name, struct error *err)
{
    const struct git git = repository_git(repository);
    AUTO_FREE char *ref = text_format("refs/heads/%s", name);
    if (!ref)
        return fail_memory(err);
    if (name[0] == '-' || text_equal(name, "HEAD") || text_equal(name, "@") ||
        git_call(&git, GIT_ARGUMENTS("check-ref-format", ref), NULL, NULL, err) < 0)
        return fail(err, -EDOM, "'%s' cannot name a branch; see `git help check-ref-format`", name);
    AUTO_FREE char *lines = strdup(buf_text(&repository->refs));
    for (char *rest = lines; rest;) {
        const char *existing = strchr(strsep(&rest, "\n"), ' ');
        if (existing && (path_within(existing + 1, ref) || path_within(ref, existing + 1)))
            return fail(err, -EEXIST, "the branch %s exists already; choose another name",
                        text_after(existing + 1, "refs/heads/") ?: name);
    }
    return lines ? 0 : fail_memory(err);
}

/* Verifies the pack of all that the user's repository lacks, and gives its name: "" for none. */
static int make_pack(const struct branching *branching, char id[OBJECT_ID_MAX + 1],
                     struct error *err)
{
    const struct scratch *scratch = &branching->review->scratch;
    AUTO_STRLIST struct strlist tips = { 0 };
    AUTO_FREE char *pack_path = path_join(scratch->path, "branch.pack");
    AUTO_FREE char *index_path = path_join(scratch->git_dir, "branch.idx");
    if (repository_tips(&branching->user, &tips) < 0 || !pack_path || !index_path)
        return fail_memory(err);
    AUTO_CLOSE int pack = branching_pack(branching, &branching->git, &tips, "branch.pack", err);
    TRY(pack);
    uint32_t objects = 0;
    id[0] = '\0';
    if (pread(pack, &objects, sizeof objects, 8) == sizeof objects && objects == 0)
        return 0;
    return branching_id(branching,
                        GIT_ARGUMENTS("-c", "pack.writeReverseIndex=false", "index-pack",
                                      "--strict", "-o", index_path, pack_path),
                        id, err);
}

/* Gives 1 if it made the file, and 0 if git had it already. */
static int install(int scratch, const char *source, int packs, const char *name)
{
    struct stat owner;
    if (faccessat(packs, name, F_OK, 0) == 0)
        return 0;
    AUTO_CLOSE int from = open_beneath(scratch, source, O_RDONLY | O_NONBLOCK);
    TRY(from);
    unlinkat(packs, DRAFT, 0);
    AUTO_CLOSE int to = create_beneath(packs, DRAFT, O_WRONLY | O_EXCL, 0444);
    TRY(to);
    off_t size = lseek(from, 0, SEEK_END);
    int result = size < 0 ? last_errno() : copy_whole(from, to, (uint64_t)size);
    if (result == 0 &&
        (fstat(packs, &owner) < 0 ||
         (geteuid() == 0 && fchown(to, owner.st_uid, owner.st_gid) < 0) || fsync(to) < 0 ||
         renameat(packs, DRAFT, packs, name) < 0 || fsync(packs) < 0))
        result = last_errno();
    unlinkat(packs, DRAFT, 0);
    return result < 0 ? result : 1;
}

static int set_ref(const struct branching *branching, const struct apply_record *record,
                   struct error *err)
{
    const struct box *box = branching->review->box;
    TRY(update_branch(&branching->user, record->branch, record->tip, "", err));
    int result = record_save(box->fd, record_count(box->fd) + 1, record, err);
    /* The pack must stay for as long as the branch does. */
    if (result < 0 &&
        update_branch(&branching->user, record->branch, "", record->tip, &(struct error){ 0 }) < 0)
        return 0;
    return result;
}

/* Git sees a pack once it has an index, so that comes second. */
static int deliver(const struct branching *branching, const char *id,
                   const struct apply_record *record, struct error *err)
{
    AUTO_CLOSE int objects = open(branching->user_objects, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int packs = make_folders_beneath(objects, "pack", 0777);
    AUTO_FREE char *pack = text_format("pack-%s.pack", id);
    AUTO_FREE char *index = text_format("pack-%s.idx", id);
    if (!id[0] || !pack || !index)
        return id[0] ? fail_memory(err) : set_ref(branching, record, err);
    int scratch = branching->review->scratch.dir;
    int made = packs < 0 ? packs : install(scratch, "branch.pack", packs, pack);
    int result = made < 0 ? made : install(scratch, "git/branch.idx", packs, index);
    result = result < 0 ? fail(err, result, "cannot write in %s: %m", branching->user_objects)
                        : set_ref(branching, record, err);
    if (result < 0 && made == 1) {
        unlinkat(packs, index, 0);
        unlinkat(packs, pack, 0);
    }
    return result;
}

static int prepare(struct branching *branching, struct apply_record *record, struct error *err)
{
    const struct box *box = branching->review->box;
    if (!branching->review->origin.is_repository)
        return fail(err, -ENOENT,
                    "box %s did not start from a git repository; apply it without --branch",
                    box->name);
    TRY(find_repository(box, &branching->user, err));
    TRY(repository_read(&branching->user, err));
    TRY(refuse_name(&branching->user, branching->options->branch, err));
    branching->user_objects = path_join(branching->user.common_dir, "objects");
    record->branch = strdup(branching->options->branch);
    if (!branching->user_objects || !record->branch)
        return fail_memory(err);
    if (branching_fetch(branching, record->head, err) < 0) {
        error_prefix(err, "the commits of box %s cannot be taken", box->name);
        return fail_advising(err, "its files can still be applied without --branch");
    }
    TRY(branching_commit_rest(branching, &record->taken, err));
    if (!branching->tip[0])
        return fail(err, -ENOENT, "box %s has no commit and no change to put on a branch",
                    box->name);
    return text_copy(record->tip, sizeof record->tip, branching->tip);
}

int branch_create(struct review *review, const struct apply_options *options,
                  struct apply_record *record, struct apply_outcome *outcome, struct error *err)
{
    AUTO(branching_free) struct branching branching = { .review = review, .options = options };
    char pack[OBJECT_ID_MAX + 1];
    TRY(prepare(&branching, record, err));
    TRY(branching_refuse_hazards(&branching, outcome, err));
    TRY(make_pack(&branching, pack, err));
    TRY(apply_audit(review->state, review->box, "apply", record, err));
    int result = deliver(&branching, pack, record, err);
    if (result < 0)
        apply_audit(review->state, review->box, "apply_failed", record, &(struct error){ 0 });
    return result;
}

int branch_remove(const struct state *state, const struct box *box, size_t number,
                  const struct apply_record *record, struct error *err)
{
    AUTO(repository_free) struct repository repository = { 0 };
    TRY(find_repository(box, &repository, err));
    const struct git git = repository_git(&repository);
    AUTO_FREE char *ref = text_format("refs/heads/%s", record->branch);
    AUTO_FREE char *untouched = text_format("%s \n", record->tip);
    AUTO_BUF struct buf found = { 0 };
    if (!ref || !untouched)
        return fail_memory(err);
    TRY(git_call(&git, GIT_ARGUMENTS("for-each-ref", "--format=%(objectname) %(worktreepath)", ref),
                 NULL, &found, err));
    if (found.len > 0 && !text_equal(buf_text(&found), untouched))
        return fail(
            err, -EEXIST,
            "the branch %s is checked out or has moved since; remove it with git, then undo",
            record->branch);
    TRY(apply_audit(state, box, "undo", record, err));
    /* The record goes first: were it left without its branch, the work would pass for safe. */
    if (unlinkat(box->fd, record_name(number).text, 0) < 0)
        return fail(err, -errno, "cannot remove the record of the apply: %m");
    if (found.len == 0 || update_branch(&repository, record->branch, "", record->tip, err) == 0)
        return 0;
    record_save(box->fd, number, record, &(struct error){ 0 });
    return error_code(err->code);
}
