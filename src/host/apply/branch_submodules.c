/* Refuses a submodule pointer to a commit that only the box has. A branch holds only the pointer,
 * so the commit would stay behind and the pointer would lead nowhere. */
#include "host/apply/branch.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

static bool user_has(const struct box *box, const char *path, const char *commit)
{
    AUTO_FREE char *work_tree = path_join(box->workspace, path);
    AUTO(repository_free) struct repository repository = { 0 };
    if (!work_tree || repository_find(work_tree, &repository) < 0 ||
        repository_check_owner(&repository, NULL) < 0)
        return false;
    const struct git git = repository_git(&repository);
    return git_call(&git, GIT_ARGUMENTS("cat-file", "-e", commit), NULL, NULL, NULL) == 0;
}

/* COMMIT is "" for the one that the box has checked out in the submodule. */
static bool is_only_in_box(const struct review *review, const char *path, struct object_id commit)
{
    const struct origin *origin = &review->origin;
    struct origin_repository repository = { (char *)path };
    for (size_t i = 0; i < origin->repository_count; i++)
        if (text_equal(origin->repositories[i].path, path))
            repository = origin->repositories[i];
    AUTO(box_git_free) struct box_git git = { 0 };
    AUTO_BUF struct buf found = { 0 };
    if (box_git_open(review->state, review->box, &repository, &git, NULL) < 0)
        return true;
    if (faccessat(AT_FDCWD, git.git_dir, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    if (!commit.text[0] && box_git_head(&git, commit.text, NULL) < 0)
        return true;
    if (!commit.text[0] || text_equal(commit.text, repository.head) ||
        user_has(review->box, path, commit.text))
        return false;
    return git_call(&git.git,
                    GIT_ARGUMENTS("rev-list", "--max-count=1", "--ignore-missing", commit.text,
                                  "--not", "--remotes"),
                    NULL, &found, NULL) < 0 ||
           found.len > 0;
}

static int refuse(const struct box *box, const char *path, struct error *err)
{
    /* The path is the box's choice, and the user may paste these commands. */
    bool is_plain = path[0] != '-' && strlen(path) < 100 && !strpbrk(path, "'\\");
    AUTO_BUF struct buf shown = { 0 };
    text_escape(&shown, path, strlen(path), ESCAPE_LINE);
    const char *word = is_plain ? buf_text(&shown) : "PATH";
    AUTO_FREE char *users = text_format("%s/%s/.git", box->workspace, path);
    if (users && access(users, F_OK) < 0)
        return fail(err, -ENOTEMPTY,
                    "the submodule %.200s has commits that only box %s has, and you have no "
                    "repository there. Leave it out with --exclude; a plain `cordon apply` brings "
                    "its files, and this saves its commits:\n"
                    "  cordon run --name %s -- git -C '%s' bundle create -q - --all > ~/sub.bundle",
                    buf_text(&shown), box->name, box->name, word);
    return fail(err, -ENOTEMPTY,
                "the submodule %.200s has commits that only box %s has. Leave it out with "
                "--exclude, or fetch them into yours and apply again:\n"
                "  cordon run --name %s -- git -C '%s' bundle create -q - --all > ~/sub.bundle\n"
                "  git -C '%s' fetch ~/sub.bundle HEAD:refs/heads/from-box",
                buf_text(&shown), box->name, box->name, word, word);
}

int branch_check_submodules(const struct branch_job *job, const struct changes *carried,
                            struct error *err)
{
    const struct review *review = job->review;
    for (EACH_CHANGE(at, carried))
        if (at->after.mode == MODE_GITLINK &&
            is_only_in_box(review, at->path, version_id(&at->after)))
            return refuse(review->box, at->path, err);
    for (EACH_CHANGE(at, &job->start_files))
        if (review->scan.uses_inner_git && at->after.mode == MODE_GITLINK &&
            !paths_cover(&job->excluded, at->path) &&
            is_only_in_box(review, at->path, (struct object_id){ "" }))
            return refuse(review->box, at->path, err);
    return 0;
}
