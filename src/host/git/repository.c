#include "host/git/repository.h"

#include "host/git/git_config.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <limits.h>
#include <stdio.h>

/* From git 2.52 on, a path that starts with this counts as not set while nothing is there. */
#define OPTIONAL ":(optional)"
#define SYMBOLIC_REFS "--format=%(if)%(symref)%(then)%(refname) %(symref)%(end)"

void repository_free(struct repository *repository)
{
    free(repository->work_tree);
    free(repository->git_dir);
    free(repository->common_dir);
    free(repository->hooks_path);
    free(repository->tracked);
    buf_free(&repository->config);
    buf_free(&repository->refs);
    buf_free(&repository->symbolic);
    buf_free(&repository->excludes);
    buf_free(&repository->attributes);
    buf_free(&repository->index);
    *repository = (struct repository){ 0 };
}

/* Reads the file NAME, which holds PREFIX and a path. Gives that path resolved, or NULL. */
static char *read_pointer_file(const char *folder, const char *name, const char *prefix)
{
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_BUF struct buf text = { .limit = 2 * PATH_MAX };
    struct stat status;
    if (!path || stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        file_read(AT_FDCWD, path, &text) < 0 || !text.data)
        return NULL;
    text.data[strcspn(text.data, "\r\n")] = '\0';
    const char *target = text_after(text.data, prefix);
    return target ? file_resolve(folder, target) : NULL;
}

int repository_find(const char *work_tree, struct repository *repository)
{
    repository->work_tree = strdup(work_tree);
    repository->git_dir =
        read_pointer_file(work_tree, ".git", "gitdir: ") ?: file_resolve(work_tree, ".git");
    AUTO_FREE char *head = repository->git_dir ? path_join(repository->git_dir, "HEAD") : NULL;
    if (!head || faccessat(AT_FDCWD, head, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
        return -ENOENT;
    repository->common_dir =
        read_pointer_file(repository->git_dir, "commondir", "") ?: strdup(repository->git_dir);
    return repository->work_tree && repository->common_dir ? 0 : -ENOMEM;
}

struct git repository_git(const struct repository *repository)
{
    return (struct git){ .trust = GIT_AS_USER,
                         .git_dir = repository->git_dir,
                         .work_tree = repository->work_tree };
}

static bool is_owned_by_user(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && status.st_uid == geteuid();
}

int repository_check_owner(const struct repository *repository, struct error *err)
{
    AUTO_FREE char *pointer = path_join(repository->work_tree, ".git");
    AUTO_FREE char *expected = text_format("%s\n", repository->git_dir);
    if (!pointer || !expected)
        return fail_memory(err);
    if (is_owned_by_user(repository->work_tree) && is_owned_by_user(pointer) &&
        is_owned_by_user(repository->git_dir))
        return 0;
    const struct git git = { .trust = GIT_AS_USER, .work_tree = repository->work_tree };
    const int refused = 128;
    AUTO_BUF struct buf found = { 0 };
    TRY(git_capture(&git, GIT_ARGUMENTS("rev-parse", "--absolute-git-dir"), -1, refused, &found,
                    err));
    if (text_equal(buf_text(&found), expected))
        return 0;
    /* The other user chose the folder's name, which must not break out of the pasted quotes. */
    return fail(err, -EPERM,
                "git refuses the repository in %s, which another user owns; run Cordon as that "
                "user or, if you trust them, run `git config --global --add safe.directory '%s'`",
                repository->work_tree,
                strpbrk(repository->work_tree, "'\\") ? "FOLDER" : repository->work_tree);
}

char *git_setting_path(const char *folder, const char *value)
{
    if (text_after(value, OPTIONAL))
        value += strlen(OPTIONAL);
    const char *home = getenv("HOME"), *rest = text_after(value, "~/");
    return home && rest ? path_join(home, rest) : path_join(folder, value);
}

/* Asks git to expand the path VALUE, as it would in a setting. */
static int expand_path(const struct repository *repository, const char *value, char **path,
                       struct error *err)
{
    const struct git git = repository_git(repository);
    AUTO_BUF struct buf answer = { 0 };
    TRY(git_call(&git,
                 GIT_ARGUMENTS("config", "-z", "--file=/dev/null", "--type=path", "--default",
                               value, "--get", "no.key"),
                 NULL, &answer, err));
    *path = strdup(buf_text(&answer));
    return *path ? 0 : fail_memory(err);
}

/* Leaves *PATH alone if KEY is not set. */
static int read_path_setting(const struct repository *repository, const char *key, char **path,
                             struct error *err)
{
    const char *value = git_config_value(&repository->config, key);
    if (!value)
        return 0;
    /* Git 2.52 crashes if it is asked about an optional path that is missing. */
    if (text_after(value, OPTIONAL)) {
        AUTO_FREE char *plain = NULL;
        TRY(expand_path(repository, value + strlen(OPTIONAL), &plain, err));
        AUTO_FREE char *found = plain[0] ? file_resolve(repository->work_tree, plain) : NULL;
        if (!found)
            return 0;
    }
    return expand_path(repository, value, path, err);
}

static int add_rules(struct buf *rules, const char *path)
{
    AUTO_BUF struct buf text = { 0 };
    if (!path)
        return -ENOMEM;
    /* Like git, skip rules that cannot be read. */
    if (file_read(AT_FDCWD, path, &text) < 0)
        return 0;
    return buf_printf(rules, "%s\n", text_without_mark(buf_text(&text)));
}

/* Appends the file that the setting KEY names, or else ~/.config/git/NAME. */
static int add_users_rules(const struct repository *repository, const char *key, const char *name,
                           struct buf *rules, struct error *err)
{
    AUTO_FREE char *named = NULL;
    TRY(read_path_setting(repository, key, &named, err));
    const char *xdg = getenv("XDG_CONFIG_HOME");
    AUTO_FREE char *usual = text_format("%s/git/%s", xdg && xdg[0] ? xdg : "~/.config", name);
    AUTO_FREE char *path = named   ? path_join(repository->work_tree, named)
                           : usual ? git_setting_path(repository->work_tree, usual)
                                   : NULL;
    return add_rules(rules, path) < 0 ? fail_memory(err) : 0;
}

static int list_tracked(struct repository *repository)
{
    for (const char *field = NULL; (field = git_next_field(&repository->index, field));) {
        const char **slot = ARRAY_APPEND(repository->tracked, repository->tracked_count);
        if (!slot)
            return -ENOMEM;
        *slot = strchr(field, '\t') + 1;
    }
    return 0;
}

/* The last two fields are not the user's: they are GIT_CONFIG_PARAMETERS, which git.c sets. */
static void drop_own_settings(struct buf *config)
{
    for (int fields = 0; fields < 2 && config->len > 0; fields++) {
        const char *end = memrchr(config->data, '\0', config->len - 1);
        config->len = end ? (size_t)(end + 1 - config->data) : 0;
    }
}

/* Other refs keep what the user never committed, or has since removed: the stash, the refs/original
 * of filter-branch, and the snapshots that editors, agents and jj take of the work tree. */
bool ref_is_for_box(const char *text)
{
    static const char *const prefixes[] = {
        "refs/heads/", "refs/tags/", "refs/remotes/", "refs/notes/", "refs/replace/",
    };
    for (size_t i = 0; i < COUNT(prefixes); i++)
        if (text_after(text, prefixes[i]))
            return true;
    return false;
}

static int read_refs_for_box(struct git_run *run, struct buf *refs, struct error *err)
{
    AUTO_BUF struct buf all = { 0 };
    TRY(git_finish(run, 1, &all, err));
    refs->limit = GIT_OUTPUT_MAX;
    for (const char *line = buf_text(&all); git_id_length(line); line = git_next_line(line)) {
        const char *name = line + git_id_length(line) + 1;
        if (text_after(name, "HEAD\n") || ref_is_for_box(name))
            buf_add(refs, line, (size_t)(git_next_line(line) - line));
    }
    return refs->failed ? fail_memory(err) : 0;
}

/* The listing is about as long as the index, and a buffer that grows is copied each time. */
static void reserve_listing(struct repository *repository)
{
    AUTO_FREE char *path = path_join(repository->git_dir, "index");
    struct stat status;
    repository->index.limit = GIT_OUTPUT_MAX;
    if (path && stat(path, &status) == 0 && (uint64_t)status.st_size < GIT_OUTPUT_MAX)
        buf_reserve(&repository->index, (size_t)status.st_size);
}

int repository_read(struct repository *repository, struct error *err)
{
    TRY(repository_check_owner(repository, err));
    const struct git git = repository_git(repository);
    AUTO(git_run_free) struct git_run index = GIT_RUN_INIT;
    AUTO(git_run_free) struct git_run refs = GIT_RUN_INIT;
    AUTO(git_run_free) struct git_run symbolic = GIT_RUN_INIT;
    AUTO(git_run_free) struct git_run config = GIT_RUN_INIT;
    TRY(git_start(&git, GIT_ARGUMENTS(INDEX_LISTING), -1, -1, &index, err));
    TRY(git_start(&git, GIT_ARGUMENTS("show-ref", "--head"), -1, -1, &refs, err));
    TRY(git_start(&git, GIT_ARGUMENTS("for-each-ref", SYMBOLIC_REFS), -1, -1, &symbolic, err));
    TRY(git_start(&git, GIT_ARGUMENTS("config", "--list", "-z"), -1, -1, &config, err));
    reserve_listing(repository);
    TRY(git_finish(&index, 0, &repository->index, err));
    TRY(read_refs_for_box(&refs, &repository->refs, err));
    TRY(git_finish(&symbolic, 0, &repository->symbolic, err));
    TRY(git_finish(&config, 0, &repository->config, err));
    drop_own_settings(&repository->config);
    TRY(add_users_rules(repository, "core.excludesfile", "ignore", &repository->excludes, err));
    TRY(add_users_rules(repository, "core.attributesfile", "attributes", &repository->attributes,
                        err));
    TRY(read_path_setting(repository, "core.hookspath", &repository->hooks_path, err));
    AUTO_FREE char *own = path_join(repository->common_dir, "info/exclude");
    if (add_rules(&repository->excludes, own) < 0 || list_tracked(repository) < 0)
        return fail_memory(err);
    return 0;
}

bool repository_is_partial(const struct repository *repository)
{
    static const char mark[] = ".promisor\n";
    const struct buf *config = &repository->config;
    return git_config_value(config, "extensions.partialclone") ||
           memmem(buf_text(config), config->len, mark, strlen(mark));
}

/* --strict also wants every object that the pack refers to, and a partial clone lacks some. */
const char *repository_pack_check(const struct repository *repository)
{
    return repository_is_partial(repository) ? "--fsck-objects" : "--strict";
}

static size_t lower_bound(const struct repository *repository, const char *path)
{
    size_t low = 0, high = repository->tracked_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(repository->tracked[middle], path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool repository_tracks(const struct repository *repository, const char *path)
{
    size_t at = lower_bound(repository, path);
    return at < repository->tracked_count && text_equal(repository->tracked[at], path);
}

size_t repository_tracked_in(const struct repository *repository, const char *folder, size_t *end)
{
    char bound[PATH_MAX];
    snprintf(bound, sizeof bound, "%s%c", folder, '/' + 1);
    *end = lower_bound(repository, bound);
    snprintf(bound, sizeof bound, "%s/", folder);
    return lower_bound(repository, bound);
}

void repository_narrow(struct repository *repository, const char *folder)
{
    size_t end, first = repository_tracked_in(repository, folder, &end);
    repository->tracked_count = end - first;
    for (size_t i = 0; i < repository->tracked_count; i++)
        repository->tracked[i] = repository->tracked[first + i] + strlen(folder) + 1;
}

struct object_id repository_head(const struct repository *repository)
{
    const char *first = buf_text(&repository->refs);
    return object_id_in(text_after(first + git_id_length(first), " HEAD\n") ? first : "");
}

int repository_tips(const struct repository *repository, const char *prefix, struct strlist *tips)
{
    for (const char *line = buf_text(&repository->refs); *line; line = git_next_line(line))
        if (text_after(line + git_id_length(line) + 1, prefix))
            strlist_add(tips, object_id_in(line).text);
    return tips->failed;
}

int repository_open(const char *work_tree, struct repository *repository, struct error *err)
{
    int result = repository_find(work_tree, repository);
    if (result < 0)
        return fail(err, result, "%s is not the top of a git repository", work_tree);
    return repository_read(repository, err);
}

/* From git 2.54 on, the settings can name hooks, and core.hooksPath does not turn those off. */
int repository_disable_hooks(const struct repository *repository, struct strmap *settings)
{
    AUTO_STRLIST struct strlist hooks = { 0 };
    TRY(git_config_subsections(&repository->config, "hook", &hooks));
    for (size_t i = 0; i < hooks.count; i++) {
        AUTO_FREE char *key = text_format("hook.%s.enabled", hooks.items[i]);
        TRY(key ? strmap_set(settings, key, "false") : -ENOMEM);
    }
    return 0;
}

int repository_refuse_root(const struct repository *repository, const char *what, struct error *err)
{
    struct stat owner;
    if (geteuid() != 0 || (stat(repository->common_dir, &owner) == 0 && owner.st_uid == 0))
        return 0;
    return fail(err, -EPERM,
                "root runs no %s of another user's repository; run Cordon as the owner of %s", what,
                repository->work_tree);
}
