#include "host/snapshot/project.h"

#include "host/git/box_git.h"
#include "host/git/repository.h"
#include "host/state/workspace_lock.h"
#include "lib/base/text.h"

#include <linux/magic.h>
#include <sys/vfs.h>

/* Inode numbers are soon reused, so the birth time is compared too. But not on an overlay, which
 * gives a folder a new birth time when the folder is first written. */
static struct folder_identity identity_of(int dir, const char *name)
{
    struct statx status;
    struct statfs file_system;
    if (statx(dir, name, AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &status) < 0 ||
        fstatfs(dir, &file_system) < 0)
        return (struct folder_identity){ 0 };
    const struct statx_timestamp birth = status.stx_btime;
    bool has_birth = (status.stx_mask & STATX_BTIME) && file_system.f_type != OVERLAYFS_SUPER_MAGIC;
    return (struct folder_identity){ status.stx_ino,
                                     has_birth ? (uint64_t)birth.tv_sec * 1000000000 + birth.tv_nsec
                                               : 0 };
}

static bool is_same_folder(const struct folder_identity *known, int dir, const char *name)
{
    const struct folder_identity now = identity_of(dir, name);
    return known->inode && now.inode == known->inode && now.birth == known->birth;
}

void project_identify(int root, struct origin *origin)
{
    origin->project = identity_of(root, "");
    origin->git_folder = identity_of(root, ".git");
}

static int check_owner(const struct origin *origin, const char *path, struct error *err)
{
    AUTO(repository_free) struct repository repository = { 0 };
    if (!origin->is_repository || repository_find(path, &repository) < 0)
        return 0;
    return repository_check_owner(&repository, err);
}

/* True if the folder has a new repository, with none of the commits that the box started from. */
static bool has_other_history(const struct origin *origin, int root, const char *path)
{
    AUTO(repository_free) struct repository repository = { 0 };
    if (!origin->head[0] || is_same_folder(&origin->git_folder, root, ".git") ||
        repository_find(path, &repository) < 0)
        return false;
    AUTO_BUF struct buf tips = { .limit = GIT_OUTPUT_MAX };
    AUTO_BUF struct buf found = { 0 };
    git_put_ids(&tips, "", &origin->tips);
    const struct git git = repository_git(&repository);
    git_call(&git, GIT_ARGUMENTS("cat-file", "--batch-check=%(objecttype)"), &tips, &found, NULL);
    return !strstr(buf_text(&found), "commit\n");
}

bool project_is_at_other_commit(const struct box *box)
{
    AUTO(origin_free) struct origin origin = { 0 };
    AUTO(repository_free) struct repository repository = { 0 };
    if (origin_load(box->fd, &origin, NULL) < 0 || !origin.is_repository ||
        repository_find(box->workspace, &repository) < 0 ||
        repository_check_owner(&repository, NULL) < 0)
        return false;
    const struct git git = repository_git(&repository);
    struct object_id head;
    return git_call_for_id(&git, GIT_ARGUMENTS("rev-parse", "-q", "--verify", "HEAD"), NULL, &head,
                           NULL) == 0 &&
           !text_equal(head.text, origin.head);
}

int project_check(const struct box *box, struct error *err)
{
    AUTO(origin_free) struct origin origin = { 0 };
    TRY(origin_load(box->fd, &origin, err));
    AUTO_CLOSE int root = open_exactly(box->workspace, O_PATH | O_DIRECTORY);
    if (root < 0)
        return fail(err, root,
                    "cannot open the workspace %s: %m; if it has moved, `cordon apply %s --into "
                    "DIR` follows it",
                    box->workspace, box->name);
    bool is_replaced = origin.project.inode && !is_same_folder(&origin.project, root, "");
    if (!is_replaced)
        TRY(check_owner(&origin, box->workspace, err));
    if (is_replaced || has_other_history(&origin, root, box->workspace))
        return fail(err, -ESTALE,
                    "%s is no longer the project that box %s was made from; name the folder that "
                    "is, with `cordon apply %s --into DIR`",
                    box->workspace, box->name, box->name);
    return 0;
}

int project_relocate(const struct state *state, struct box *box, const char *folder,
                     struct error *err)
{
    AUTO_FREE char *path = NULL;
    AUTO_CLOSE int root = state_open_shareable(state, folder, "workspace", &path, err);
    TRY(root);
    AUTO_CLOSE int as_folder = open_beneath(root, ".", O_PATH | O_DIRECTORY);
    if (as_folder < 0)
        return fail(err, -ENOTDIR, "the workspace %s is not a folder", path);
    AUTO(origin_free) struct origin origin = { 0 };
    TRY(origin_load_complete(box, &origin, err));
    bool has_moved = !text_equal(path, box->workspace);
    if (has_moved && origin.is_repository && !is_same_folder(&origin.project, root, "") &&
        faccessat(root, ".git", F_OK, 0) < 0)
        return fail(err, -ESTALE, "%s is not the top of a git work tree, as that of box %s was",
                    path, box->name);
    TRY(check_owner(&origin, path, err));
    if (has_moved && has_other_history(&origin, root, path))
        return fail(err, -ESTALE,
                    "the repository in %s has none of the commits that box %s started from; check "
                    "the folder, or fetch one of them",
                    path, box->name);
    /* A running box has the workspace at its old path, and saves its record when it stops. */
    if (has_moved) {
        TRY(box_claim(box, err));
        TRY(workspace_move_journal(state, box->workspace, path, err));
        free(box->workspace);
        box->workspace = take_ptr(&path);
        TRY(box_save(box, err));
        close_fd(&box->lock);
    }
    project_identify(root, &origin);
    return box->has_snapshot ? origin_save(box->fd, &origin, err) : 0;
}
