/* Makes the box's own .git: refs, an index and a cleaned config. The objects are not copied: an
 * alternates file points to the read-only packs of objects.c. */
#include "host/git/git_config.h"
#include "host/snapshot/snapshot.h"
#include "lib/base/copy.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define USERS_ATTRIBUTES "info/user-attributes"

static const char *const folders[] = { "hooks", "info", "objects", "objects/info", "refs" };
static const char *const common_files[] = { "shallow", "info/attributes" };
static const char *const work_tree_files[] = {
    "index",
    "info/sparse-checkout",
    "MERGE_MSG",
    UNFINISHED_HEADS,
};

struct new_git_dir {
    int dir;
    uid_t owner;
    const char *workspace;
};

static int put_file(const struct new_git_dir *git, const char *name, const struct buf *text)
{
    TRY(text->failed);
    AUTO_CLOSE int fd = create_beneath(git->dir, name, O_WRONLY | O_EXCL, 0644);
    TRY(fd);
    TRY(fd_write_all(fd, text->data, text->len));
    return chown_if_root(fd, "", git->owner);
}

static int copy_files(const struct new_git_dir *git, int from, const char *const *names,
                      size_t count)
{
    for (size_t i = 0; i < count; i++) {
        AUTO_CLOSE int fd = copy_file(from, names[i], git->dir, names[i], 0644);
        if (fd != -ENOENT)
            TRY(fd < 0 ? fd : chown_if_root(fd, "", git->owner));
    }
    return 0;
}

static int copy_state(const struct new_git_dir *git, const struct repository *repository)
{
    AUTO_CLOSE int own = open_exactly(repository->git_dir, O_RDONLY | O_DIRECTORY);
    AUTO_CLOSE int common = open_exactly(repository->common_dir, O_PATH | O_DIRECTORY);
    TRY(own);
    TRY(common);
    TRY(copy_files(git, own, work_tree_files, COUNT(work_tree_files)));
    AUTO_LISTING struct listing listing = { 0 };
    TRY(listing_read(own, SIZE_MAX, &listing));
    for (struct listed entry; listing_next(&listing, &entry);)
        if (text_after(entry.name, "sharedindex."))
            TRY(copy_files(git, own, &entry.name, 1));
    return copy_files(git, common, common_files, COUNT(common_files));
}

/* packed-refs cannot hold a symbolic ref. A file with the ref's name overrides packed-refs. */
static int put_symbolic_refs(const struct new_git_dir *git, const struct repository *repository)
{
    AUTO_FREE char *lines = strdup(buf_text(&repository->symbolic));
    for (char *rest = lines; rest;) {
        char *target = strsep(&rest, "\n"), *name = strsep(&target, " ");
        if (!target || !ref_is_for_box(name))
            continue;
        AUTO_BUF struct buf text = { 0 };
        buf_printf(&text, "ref: %s\n", target);
        TRY(make_owned_parents(git->dir, name, git->owner));
        TRY(put_file(git, name, &text));
    }
    return lines ? 0 : -ENOMEM;
}

static int put_refs(const struct new_git_dir *git, const struct repository *repository)
{
    AUTO_BUF struct buf packed = { .limit = GIT_OUTPUT_MAX };
    for (const char *line = buf_text(&repository->refs); *line; line = git_next_line(line))
        if (text_after(line + git_id_length(line), " refs/"))
            buf_add(&packed, line, (size_t)(git_next_line(line) - line));
    return packed.len || packed.failed ? put_file(git, "packed-refs", &packed) : 0;
}

/* Reading the file HEAD is enough, unless the refs are in a reftable or HEAD is a link. */
static int read_head(const struct repository *repository, struct buf *head, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/HEAD", repository->git_dir);
    AUTO_CLOSE int fd = path ? open_exactly(path, O_RDONLY) : -ENOMEM;
    if (fd >= 0 && fd_read_all(fd, head) == 0 && !strstr(buf_text(head), "/.invalid"))
        return 0;
    buf_reset(head);
    const struct git git = repository_git(repository);
    AUTO_BUF struct buf name = { 0 };
    if (git_call(&git, GIT_ARGUMENTS("symbolic-ref", "HEAD"), NULL, &name, err) < 0)
        return git_call(&git, GIT_ARGUMENTS("rev-parse", "HEAD"), NULL, head, err);
    buf_printf(head, "ref: %s", buf_text(&name));
    return 0;
}

static void detach_from_withheld_ref(const struct repository *repository, struct buf *head)
{
    const char *name = text_after(buf_text(head), "ref: ");
    const struct object_id commit = repository_head(repository);
    if (!name || ref_is_for_box(name) || !commit.text[0])
        return;
    buf_reset(head);
    buf_printf(head, "%s\n", commit.text);
}

/* Only hooks in the workspace can run in the box. The box has the workspace at its resolved path,
 * and lacks the links that may lead there on the host. */
static int put_config(const struct new_git_dir *git, const struct repository *repository)
{
    AUTO_BUF struct buf config = { 0 };
    TRY(git_config_clean(&repository->config, &config));
    const char *hooks = repository->hooks_path;
    AUTO_FREE char *resolved = hooks && hooks[0] == '/' ? realpath(hooks, NULL) : NULL;
    if (resolved)
        hooks = resolved;
    if (hooks && (hooks[0] != '/' || path_within(hooks, git->workspace)))
        git_config_put(&config, "core.hookspath", hooks);
    if (repository->attributes.len > 0) {
        git_config_put(&config, "core.attributesfile", ".git/" USERS_ATTRIBUTES);
        TRY(put_file(git, USERS_ATTRIBUTES, &repository->attributes));
    }
    return put_file(git, "config", &config);
}

static int populate(const struct new_git_dir *git, const struct repository *repository,
                    const struct buf *head, uint32_t lent_number)
{
    TRY(git->dir);
    TRY(chown_if_root(git->dir, "", git->owner));
    for (size_t i = 0; i < COUNT(folders); i++)
        TRY(mkdirat(git->dir, folders[i], 0755) < 0
                ? last_errno()
                : chown_if_root(git->dir, folders[i], git->owner));
    AUTO_BUF struct buf alternates = { 0 };
    buf_printf(&alternates, LENT_IN_BOX "/%u\n", lent_number);
    TRY(put_config(git, repository));
    TRY(put_file(git, "HEAD", head));
    TRY(put_file(git, "objects/info/alternates", &alternates));
    TRY(put_file(git, "info/exclude", &repository->excludes));
    TRY(put_refs(git, repository));
    TRY(put_symbolic_refs(git, repository));
    return copy_state(git, repository);
}

int box_repository_create(const struct repository *repository, const struct box *box, int dir,
                          uint32_t lent_number, struct error *err)
{
    AUTO_BUF struct buf head = { 0 };
    TRY(read_head(repository, &head, err));
    detach_from_withheld_ref(repository, &head);
    AUTO_CLOSE int git_dir = make_folders_beneath(dir, ".git", 0755);
    const struct new_git_dir git = { git_dir, box->uid, box->workspace };
    int result = populate(&git, repository, &head, lent_number);
    if (result < 0)
        return fail(err, result, "cannot give the box a copy of %s: %m", repository->git_dir);
    return 0;
}
