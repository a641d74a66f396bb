/* The commit for what a box did not commit. It has the paths that the box changed or that its
 * commits touch, so the user's own uncommitted work stays out of it. */
#include "base/path.h"
#include "base/say.h"
#include "base/text.h"
#include "workspace/branch.h"
#include "workspace/git_config.h"
#include "workspace/steps.h"

#include <limits.h>

#define TREE_FOLDER "tree"

struct rest {
    struct changes base;
    struct changes wanted; /* what the box has at each path that is to be committed */
    struct survey with_ignored;
    bool has_ignored;
};

static void rest_free(struct rest *rest)
{
    changes_free(&rest->base);
    changes_free(&rest->wanted);
    survey_free(&rest->with_ignored);
}

static bool is_in_inner_repository(const struct changes *base, const char *path)
{
    char folder[PATH_MAX];
    text_copy(folder, sizeof folder, path);
    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        const struct change *entry = changes_find(base, folder);
        if (entry && (entry->flags & CHANGE_REPOSITORY))
            return true;
    }
    return false;
}

/* Gives 1 if a path that a commit made, and that the diff does not list, is really gone from the
 * box. It may instead be ignored, or have been hidden. */
static int is_gone(const struct branching *branching, struct rest *rest, const char *path,
                   struct error *err)
{
    const struct review *review = branching->review;
    if (!rest->has_ignored && !review->with_ignored && review->survey.ignored > 0)
        TRY(survey_take(review->box, SURVEY_HASH, true, NULL, &rest->with_ignored, err));
    rest->has_ignored = true;
    AUTO_CLOSE int root = open_exactly(review->box->workspace, O_PATH | O_DIRECTORY);
    AUTO_CLOSE int users = open_beneath(root, path, O_PATH | O_NOFOLLOW);
    return users < 0 && !changes_find(&rest->with_ignored.changes, path);
}

/* The box may have committed a change, and then put the file back as it was. */
static int add_reverted(const struct branching *branching, struct rest *rest, struct error *err)
{
    AUTO_CHANGES struct changes touched = { 0 };
    AUTO_CHANGES struct changes reverted = { 0 };
    TRY(branching_touched(branching, &touched, err));
    for (size_t i = 0; i < touched.count; i++) {
        const struct change *change = &touched.items[i];
        const struct change *entry = changes_find(&rest->base, change->path);
        if (selection_covers(&branching->options->exclude, change->path))
            return fail_at(err, -EINVAL, change->path,
                           "is in a commit of the box's, so a branch cannot exclude it");
        if ((i > 0 && text_equal(change->path, change[-1].path)) ||
            changes_find(&rest->wanted, change->path) ||
            changes_find(&branching->review->survey.changes, change->path) ||
            !(version_has_content(&change->before) || version_has_content(&change->after)))
            continue;
        int is_known = entry ? !(entry->flags & CHANGE_IGNORED) && entry->after.pack
                             : is_gone(branching, rest, change->path, err);
        TRY(is_known);
        if (is_known && !changes_add(&reverted, change->path, NULL, entry ? &entry->after : NULL))
            return fail_memory(err);
    }
    return changes_overlay(&rest->wanted, &reverted) < 0 ? fail_memory(err) : 0;
}

static int gather(const struct branching *branching, struct rest *rest, struct changes *taken,
                  struct error *err)
{
    const struct box *box = branching->review->box;
    AUTO(history_free) struct history history = { 0 };
    AUTO_CHANGES struct changes kept = { 0 };
    AUTO_CHANGES struct changes copies = { 0 };
    TRY(base_load(box->fd, &rest->base, err));
    TRY(history_load(box->fd, &history, err));
    for (size_t i = 0; i < history.applied.count; i++) {
        const struct change *change = &history.applied.items[i];
        if (!(change->flags & CHANGE_IGNORED) &&
            !is_in_inner_repository(&rest->base, change->path) &&
            !selection_covers(&branching->options->exclude, change->path) &&
            !changes_add(&rest->wanted, change->path, NULL, &change->after))
            return fail_memory(err);
    }
    for (size_t i = 0; i < taken->count; i++) {
        const struct change *change = &taken->items[i];
        if (!is_in_inner_repository(&rest->base, change->path) &&
            (!changes_add(&copies, change->path, NULL, &change->after) ||
             !changes_add(&kept, change->path, NULL, &change->after)))
            return fail_memory(err);
    }
    if (kept.count < taken->count)
        say("%zu changed files lie in submodules or other repositories, so they stay in the box; "
            "a plain `cordon apply` brings them",
            taken->count - kept.count);
    changes_free(taken);
    if (changes_move(taken, &kept) < 0 || changes_overlay(&rest->wanted, &copies) < 0)
        return fail_memory(err);
    return add_reverted(branching, rest, err);
}

static int write_out(const struct review *review, int tree, const struct change *change)
{
    AUTO_FREE char *folder = path_parent(change->path);
    AUTO_CLOSE int dir = folder ? make_folders_beneath(tree, folder, 0700) : -ENOMEM;
    TRY(dir);
    if (S_ISLNK(change->after.mode)) {
        AUTO_BUF struct buf target = { .limit = PATH_MAX };
        TRY(contents_load(&review->contents, &change->after, &target));
        return symlinkat(buf_text(&target), dir, path_name(change->path)) < 0 ? last_errno() : 0;
    }
    AUTO_CLOSE int fd = create_beneath(dir, path_name(change->path), O_WRONLY | O_EXCL,
                                       version_git_mode(&change->after) & S_IRWXU);
    return fd < 0 ? fd : contents_send(&review->contents, &change->after, fd);
}

/* By way of files and an index, so that git applies the project's rules for line endings. */
static int fill_index(const struct branching *branching, const struct changes *wanted,
                      struct error *err)
{
    const struct review *review = branching->review;
    AUTO_CLOSE int tree = make_folders_beneath(review->scratch.dir, TREE_FOLDER, 0700);
    AUTO_BUF struct buf removed = { .limit = GIT_OUTPUT_MAX };
    AUTO_BUF struct buf added = { .limit = GIT_OUTPUT_MAX };
    for (size_t i = 0; i < wanted->count; i++) {
        const struct change *change = &wanted->items[i];
        bool exists = version_has_content(&change->after);
        int result = !exists ? 0 : tree < 0 ? tree : write_out(review, tree, change);
        if (result < 0)
            return contents_failure(result, change->path, err);
        buf_add(exists ? &added : &removed, change->path, strlen(change->path) + 1);
    }
    const char *crlf = git_config_value(&branching->user.config, "core.autocrlf");
    AUTO_FREE char *setting = text_format("core.autocrlf=%s", crlf ?: "false");
    AUTO_FREE char *work_tree = path_join(review->scratch.path, TREE_FOLDER);
    if (!setting || !work_tree)
        return fail_memory(err);
    struct git git = branching->git;
    git.work_tree = work_tree;
    TRY(git_call(&git, GIT_ARGUMENTS("read-tree", branching->tip[0] ? branching->tip : "--empty"),
                 NULL, NULL, err));
    TRY(git_call(&git, GIT_ARGUMENTS("update-index", "--force-remove", "-z", "--stdin"), &removed,
                 NULL, err));
    return git_call(
        &git, GIT_ARGUMENTS("-c", setting, "update-index", "--add", "--replace", "-z", "--stdin"),
        &added, NULL, err);
}

static int commit_tree(struct branching *branching, const char *tree, struct error *err)
{
    const struct buf *config = &branching->user.config;
    AUTO_FREE char *name =
        text_format("user.name=%s", git_config_value(config, "user.name") ?: "Cordon");
    AUTO_FREE char *email =
        text_format("user.email=%s", git_config_value(config, "user.email") ?: "cordon@localhost");
    AUTO_FREE char *message =
        text_format("Add the uncommitted work of box %s", branching->review->box->name);
    if (!name || !email || !message)
        return fail_memory(err);
    /* With no parent, the arguments end early. */
    return branching_id(branching,
                        GIT_ARGUMENTS("-c", name, "-c", email, "commit-tree", "-m", message, tree,
                                      branching->tip[0] ? "-p" : NULL, branching->tip),
                        branching->tip, err);
}

int branching_commit_rest(struct branching *branching, struct changes *taken, struct error *err)
{
    AUTO(rest_free) struct rest rest = { 0 };
    TRY(gather(branching, &rest, taken, err));
    if (rest.wanted.count == 0)
        return 0;
    TRY(fill_index(branching, &rest.wanted, err));
    char tree[OBJECT_ID_MAX + 1], old_tree[OBJECT_ID_MAX + 1] = "";
    TRY(branching_id(branching, GIT_ARGUMENTS("write-tree", "--missing-ok"), tree, err));
    if (branching->tip[0]) {
        AUTO_FREE char *revision = text_format("%s^{tree}", branching->tip);
        TRY(revision ? branching_id(branching, GIT_ARGUMENTS("rev-parse", revision), old_tree, err)
                     : fail_memory(err));
    }
    return text_equal(tree, old_tree) ? 0 : commit_tree(branching, tree, err);
}
