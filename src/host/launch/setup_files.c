/* The files of `system.setup.files`. No link is followed, and what any box of this policy would
 * not get is withheld here too. */
#include "host/launch/setup.h"
#include "host/snapshot/hiding.h"
#include "lib/base/copy.h"
#include "lib/base/fd.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <limits.h>

struct file_walk {
    int workspace;
    int copy; /* -1 if the files are only summed */
    uid_t owner;
    struct hiding hiding;
    crypto_generichash_state *key;
    char path[PATH_MAX];
};

static void walk_close(struct file_walk *walk)
{
    close_fd(&walk->workspace);
    close_fd(&walk->copy);
    hiding_free(&walk->hiding);
}

static bool is_withheld(const struct file_walk *walk, bool is_folder)
{
    struct hiding_scope scope;
    const struct credential *row;
    AUTO_BUF struct buf unused = { 0 };
    if (is_folder)
        return hiding_reach(&walk->hiding, walk->path, &scope);
    return hiding_test_path(&walk->hiding, walk->path, &row) ||
           (row && hiding_classify(row, walk->workspace, walk->path, &unused) != SECRECY_NONE);
}

static int pass_content(int from, int to, crypto_generichash_state *key)
{
    crypto_generichash_state own;
    uint8_t chunk[64 * KIB], sum[crypto_generichash_BYTES];
    crypto_generichash_init(&own, NULL, 0, sizeof sum);
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(from, chunk, sizeof chunk))) != 0;) {
        TRY(got < 0 ? last_errno() : to < 0 ? 0 : fd_write_all(to, chunk, (size_t)got));
        crypto_generichash_update(&own, chunk, (size_t)got);
    }
    crypto_generichash_final(&own, sum, sizeof sum);
    return crypto_generichash_update(key, sum, sizeof sum);
}

/* Two items of the list may name one file, so a copy may be there already. */
static int add_file(struct file_walk *walk, bool is_program)
{
    AUTO_CLOSE int from = open_beneath(walk->workspace, walk->path, O_RDONLY | O_NONBLOCK);
    AUTO_CLOSE int to = -1;
    TRY(from);
    if (walk->copy >= 0) {
        TRY(to = create_beneath(walk->copy, walk->path, O_WRONLY | O_TRUNC, 0600));
        TRY(fchmod(to, is_program ? 0755 : 0644) < 0 ? last_errno() : 0);
        TRY(chown_if_root(to, "", walk->owner));
    }
    key_add(walk->key, is_program ? "program" : "file");
    return pass_content(from, to, walk->key);
}

static int add_link(struct file_walk *walk, int link)
{
    char target[PATH_MAX] = { 0 };
    if (readlinkat(link, "", target, sizeof target - 1) < 0)
        return last_errno();
    key_add(walk->key, "link");
    key_add(walk->key, target);
    if (walk->copy < 0)
        return 0;
    AUTO_FREE char *folder = path_parent(walk->path);
    AUTO_CLOSE int parent = folder ? open_beneath(walk->copy, folder, O_PATH) : -ENOMEM;
    TRY(parent);
    return symlinkat(target, parent, path_name(walk->path)) < 0 && errno != EEXIST ? last_errno()
                                                                                   : 0;
}

static int add_path(struct file_walk *walk);

static int add_folder(struct file_walk *walk, int folder)
{
    AUTO_STRLIST struct strlist names = { 0 };
    TRY(folder_list(folder, &names));
    strlist_sort(&names);
    key_add(walk->key, "folder");
    if (walk->copy >= 0) {
        AUTO_CLOSE int made = make_folders_beneath(walk->copy, walk->path, 0755);
        TRY(made < 0 ? made : chown_if_root(made, "", walk->owner));
    }
    size_t len = strlen(walk->path);
    for (size_t i = 0; i < names.count; i++) {
        walk->path[len] = '/';
        TRY(text_copy(walk->path + len + 1, PATH_MAX - len - 1, names.items[i]));
        TRY(add_path(walk));
    }
    return 0;
}

/* Gives 1 if the walk's path is withheld. */
static int add_path(struct file_walk *walk)
{
    AUTO_CLOSE int file = open_beneath(walk->workspace, walk->path, O_PATH | O_NOFOLLOW);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0)
        return file < 0 ? file : last_errno();
    mode_t mode = status.st_mode;
    if (!(S_ISDIR(mode) || S_ISREG(mode) || S_ISLNK(mode)) || is_withheld(walk, S_ISDIR(mode)))
        return 1;
    key_add(walk->key, walk->path);
    if (walk->copy >= 0)
        TRY(make_owned_parents(walk->copy, walk->path, walk->owner));
    return S_ISDIR(mode)   ? add_folder(walk, file)
           : S_ISLNK(mode) ? add_link(walk, file)
                           : add_file(walk, mode & S_IXUSR);
}

static int add_listed(struct file_walk *walk, const char *path, struct error *err)
{
    int result = walk->workspace < 0 ? walk->workspace
                                     : text_copy(walk->path, sizeof walk->path, path) ?: add_path(walk);
    if (result == -ELOOP)
        return fail(err, result, "the path %s passes through a link; name the real one", path);
    if (result < 0)
        return fail(err, result, "cannot read %s in the workspace: %m",
                    walk->path[0] ? walk->path : path);
    if (result > 0)
        return fail(err, -EPERM,
                    "%s is hidden from boxes, or is no plain file; if the set-up may read it, list "
                    "it under files.show",
                    path);
    return 0;
}

int setup_files(const char *workspace, const struct policy *policy, const struct box *helper,
                crypto_generichash_state *key, struct error *err)
{
    const struct strlist *paths = &policy->system.setup.files;
    if (paths->count == 0)
        return 0;
    AUTO(walk_close)
    struct file_walk walk = { open_exactly(workspace, O_PATH | O_DIRECTORY), -1, .key = key };
    if (helper) {
        TRY(walk.copy = box_own_folder(helper, COPY_FOLDER, err));
        walk.owner = helper->uid;
    }
    if (hiding_init(&walk.hiding, &policy->hide, &policy->show, true) < 0)
        return fail_memory(err);
    for (size_t i = 0; i < paths->count; i++)
        if (add_listed(&walk, paths->items[i], err) < 0)
            return fail_within(err, "%s", policy_origin(policy, "system.setup.files.%zu", i));
    return 0;
}
