/* Copies the box's commits from its repository to the scratch repository. */
#include "host/apply/branch.h"
#include "host/git/git_config.h"
#include "lib/base/copy.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define COMMITS_MAX 10000

void carried_free(struct carried *carried)
{
    changes_free(&carried->own);
    changes_free(&carried->inherited);
}

int branch_compare(const struct branch_job *job, const char *from, const char *to,
                   struct changes *list, struct error *err)
{
    return git_list_changes(&job->git, GIT_ARGUMENTS(DIFF_TREE, from, to), NULL, list, err);
}

int branch_open_blob(const struct branch_job *job, const struct version *blob, struct error *err)
{
    AUTO_CLOSE int fd = scratch_file(&job->review->scratch, "blob", err);
    TRY(fd);
    const struct object_id id = version_id(blob);
    TRY(git_call_to_file(&job->git, GIT_ARGUMENTS("cat-file", "blob", id.text), NULL, fd, err));
    return take_fd(&fd);
}

int branch_blob_equals(const struct branch_job *job, const struct version *blob,
                       const struct version *file, struct error *err)
{
    AUTO_CLOSE int fd = branch_open_blob(job, blob, err);
    TRY(fd);
    struct version content = { .size = (uint64_t)lseek(fd, 0, SEEK_END) };
    return content_hash_file(fd, &content) == 0 && version_same_content(&content, file);
}

int branch_pack(const struct branch_job *job, const struct git *from, const struct strlist *known,
                const char *name, struct error *err)
{
    AUTO_CLOSE int pack = scratch_file(&job->review->scratch, name, err);
    TRY(pack);
    AUTO_BUF struct buf revisions = { .limit = GIT_OUTPUT_MAX };
    buf_printf(&revisions, "%s\n", job->tip.text);
    git_put_ids(&revisions, "^", known);
    struct git with_long_timeout = *from;
    with_long_timeout.seconds = job->git.seconds;
    TRY(git_call_to_file(&with_long_timeout,
                         GIT_ARGUMENTS("pack-objects", "--revs", "--stdout", "-q"), &revisions,
                         pack, err));
    return take_fd(&pack);
}

/* Copies the settings that decide how the user's git stores a file, and where its history ends. */
static int copy_users_rules(struct branch_job *job)
{
    static const char *const files[] = { "shallow", "info/attributes" };
    const struct scratch *scratch = &job->review->scratch;
    const struct repository *user = &job->user;
    AUTO_CLOSE int from = open_exactly(user->common_dir, O_PATH | O_DIRECTORY);
    AUTO_CLOSE int to = open_beneath(scratch->dir, "git", O_PATH | O_DIRECTORY);
    AUTO_CLOSE int info = make_folders_beneath(to, "info", 0755);
    for (size_t i = 0; i < COUNT(files); i++) {
        AUTO_CLOSE int copy = copy_file(from, files[i], to, files[i], 0644);
        TRY(copy == -ENOENT ? 0 : copy);
    }
    AUTO_FREE char *attributes = path_join(scratch->git_dir, "info/users");
    TRY(file_replace(info, "users", user->attributes.data, user->attributes.len, SURVIVES_KILL));
    TRY(attributes ? strmap_set(&job->settings, "core.attributesFile", attributes) : -ENOMEM);
    return strmap_set(&job->settings, "core.autocrlf",
                      git_config_value(&user->config, "core.autocrlf") ?: "false");
}

int branch_open_scratch(struct branch_job *job, struct error *err)
{
    struct review *review = job->review;
    TRY(box_git_open(review->state, review->box, NULL, &job->box_git, err));
    TRY(scratch_make_repository(&review->scratch, err));
    job->git = review->scratch.git;
    job->user_objects = path_join(job->user.common_dir, "objects");
    job->filtered_objects = path_join(review->scratch.path, "filtered");
    int result = !job->user_objects || !job->filtered_objects ? -ENOMEM
                 : mkdir(job->filtered_objects, 0700) < 0     ? last_errno()
                                                              : copy_users_rules(job);
    if (result < 0)
        return fail(err, result, "cannot write in %s: %m", review->scratch.path);
    job->git.alternates[0] = job->box_git.lent;
    job->git.alternates[1] = job->box_git.git.alternates[1] = job->user_objects;
    job->git.alternates[2] = job->filtered_objects;
    job->git.settings = &job->settings;
    job->start = job->tip = object_id_in(review->origin.head);
    if (!job->start.text[0])
        TRY(git_call_for_id(&job->git, GIT_ARGUMENTS("mktree"), NULL, &job->start, err));
    return git_list_tree(&job->git, job->start.text, &job->start_files, err);
}

static int take_pack(struct branch_job *job, struct error *err)
{
    AUTO_STRLIST struct strlist known = { 0 };
    strlist_add_all(&known, job->review->origin.tips.items);
    if (repository_tips(&job->user, "", &known) < 0)
        return fail_memory(err);
    AUTO_CLOSE int pack = branch_pack(job, &job->box_git.git, &known, "box.pack", err);
    TRY(pack);
    const char *check = repository_pack_check(&job->user);
    return git_capture(&job->git, GIT_ARGUMENTS("index-pack", check, "--stdin"), pack, 0, NULL,
                       err);
}

static int fetch(struct branch_job *job, struct error *err)
{
    const struct change_scan *scan = &job->review->scan;
    if (scan->git_use == GIT_TAMPERED)
        return fail(err, -EBADMSG, "its .git holds links or special files");
    /* A box that has removed its .git has no commits, and may still have work. */
    char head[OBJECT_ID_MAX + 1];
    if (!scan->head[0])
        return scan->git_use == GIT_USED ? box_git_head(&job->box_git, head, err) : 0;
    job->tip = object_id_in(scan->head);
    return scan->git_use == GIT_USED ? take_pack(job, err) : 0;
}

int branch_fetch(struct branch_job *job, struct error *err)
{
    const struct box *box = job->review->box;
    if (fetch(job, err) == 0)
        return 0;
    AUTO_CLOSE int shallow = open_beneath(box->fd, COPY_FOLDER "/.git/shallow", O_PATH);
    if (err->code == -EIO && (shallow >= 0 || repository_is_partial(&job->user)))
        return fail(err, -ENOENT,
                    "box %s has only part of the history that its commits need; run `git fetch` on "
                    "the host first, or take the diff alone with `apply --branch NAME --squash`",
                    box->name);
    error_prefix(err, "the commits of box %s cannot be taken", box->name);
    return fail_advising(err, "its files can still be applied with --squash, or without --branch");
}

int branch_known_tips(const struct branch_job *job, bool with_local, struct strlist *tips)
{
    if (job->review->origin.head[0])
        strlist_add(tips, job->review->origin.head);
    if (job->is_on_previous)
        strlist_add(tips, job->previous.text);
    /* Never the stash, which holds what the user has not committed. */
    if (with_local) {
        repository_tips(&job->user, "refs/heads/", tips);
        repository_tips(&job->user, "refs/tags/", tips);
    }
    return repository_tips(&job->user, "refs/remotes/", tips);
}

int branch_range(const struct branch_job *job, bool only_own, struct buf *range, struct error *err)
{
    AUTO_STRLIST struct strlist known = { 0 };
    branch_known_tips(job, only_own, &known);
    range->limit = GIT_OUTPUT_MAX;
    if (job->tip.text[0])
        buf_printf(range, "%s^{commit}\n", job->tip.text);
    git_put_ids(range, "^", &known);
    return known.failed || range->failed ? fail_memory(err) : 0;
}

int branch_list_bases(const struct branch_job *job, struct strlist *bases, struct error *err)
{
    AUTO_BUF struct buf range = { 0 }, lines = { 0 };
    TRY(branch_range(job, false, &range, err));
    TRY(git_call(&job->git, GIT_ARGUMENTS("rev-list", "--boundary", "--stdin"), &range, &lines,
                 err));
    if (lines.len == 0)
        strlist_add(bases, job->tip.text);
    for (char *rest = lines.data; rest;) {
        const char *boundary = text_after(strsep(&rest, "\n"), "-");
        if (boundary)
            strlist_add(bases, boundary);
    }
    return bases->failed ? fail_memory(err) : 0;
}

static int list_commits(const struct branch_job *job, bool only_own, struct buf *commits,
                        struct error *err)
{
    AUTO_BUF struct buf range = { 0 };
    TRY(branch_range(job, only_own, &range, err));
    TRY(git_call(&job->git, GIT_ARGUMENTS("rev-list", "--stdin"), &range, commits, err));
    if (commits->len / (strlen(job->tip.text) + 1) > COMMITS_MAX)
        return fail(err, -E2BIG, "it has more than the limit of %d commits; use --squash",
                    COMMITS_MAX);
    return 0;
}

static int list_changes(const struct branch_job *job, const struct buf *commits,
                        struct changes *list, struct error *err)
{
    AUTO_CHANGES struct changes all = { 0 };
    TRY(git_list_changes(&job->git, GIT_ARGUMENTS(DIFF_TREE, "--stdin", "-c", "--raw", "--root"),
                         commits, &all, err));
    for (EACH_CHANGE(change, &all)) {
        const struct change *start = changes_find(&job->start_files, change->path);
        if (start ? version_equal(&start->after, &change->after) : !change->after.mode)
            continue;
        if (!path_is_plain(change->path))
            return fail_at(err, -EINVAL, change->path,
                           "is in a commit, and is no path that may be applied");
        if (!changes_add(list, change->path, start ? &start->after : NULL, &change->after))
            return fail_memory(err);
    }
    return 0;
}

int branch_list_carried(const struct branch_job *job, struct carried *carried, struct error *err)
{
    AUTO_BUF struct buf own = { 0 }, all = { 0 };
    if (!job->tip.text[0])
        return 0;
    TRY(list_commits(job, false, &all, err));
    TRY(list_commits(job, true, &own, err));
    TRY(list_changes(job, &own, &carried->own, err));
    return all.len == own.len ? 0 : list_changes(job, &all, &carried->inherited, err);
}
