/* Finds the paths in a workspace that the host's git would run or read as settings. A box's change
 * to such a path is a hazard. */
#include "host/git/git_config.h"
#include "host/git/repository.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

/* The most links that the kernel follows in one path. */
#define LINKS_MAX 40

static int add_if_inside(struct strlist *followed, const char *workspace, const char *path)
{
    const char *inside = path_within(path, workspace);
    return inside && path_is_plain(inside) ? strlist_add(followed, inside) : 0;
}

/* Not realpath: a box may redirect any link on the way, or create a part that is missing now. */
static int follow(struct strlist *followed, const char *workspace, const char *path, int links_left)
{
    char reached[PATH_MAX] = "", target[PATH_MAX];
    for (size_t len; (len = strcspn(path += strspn(path, "/"), "/")) > 0; path += len) {
        size_t end = strlen(reached);
        if (len <= 2 && strspn(path, ".") == len) {
            if (len == 2)
                *(strrchr(reached, '/') ?: reached) = '\0';
            continue;
        }
        if (end + len + 2 > sizeof reached)
            return 0;
        snprintf(reached + end, sizeof reached - end, "/%.*s", (int)len, path);
        ssize_t got = links_left > 0 ? readlink(reached, target, sizeof target) : -1;
        if (got <= 0)
            continue;
        TRY(add_if_inside(followed, workspace, reached));
        AUTO_FREE char *onward = text_format("%.*s/%.*s%s", target[0] == '/' ? 0 : (int)end,
                                             reached, (int)got, target, path + len);
        return onward ? follow(followed, workspace, onward, links_left - 1) : -ENOMEM;
    }
    return add_if_inside(followed, workspace, reached);
}

int followed_add(struct strlist *followed, const char *workspace, const char *path)
{
    return follow(followed, workspace, path, LINKS_MAX);
}

static int follow_and_free(struct strlist *followed, const char *workspace, char *path)
{
    AUTO_FREE char *owned = path;
    return owned ? followed_add(followed, workspace, owned) : -ENOMEM;
}

/* The hooks' folder may be the top of the workspace, which as a whole is no hazard. */
static int follow_hook_names(const char *hooks, const char *workspace, struct strlist *followed)
{
    char names[] = "applypatch-msg commit-msg fsmonitor-watchman p4-changelist p4-post-changelist "
                   "p4-pre-submit p4-prepare-changelist post-applypatch post-checkout post-commit "
                   "post-index-change post-merge post-receive post-rewrite post-update "
                   "pre-applypatch pre-auto-gc pre-commit pre-merge-commit pre-push pre-rebase "
                   "pre-receive prepare-commit-msg proc-receive push-to-checkout "
                   "reference-transaction sendemail-validate update";
    for (char *rest = names; rest;)
        TRY(follow_and_free(followed, workspace, path_join(hooks, strsep(&rest, " "))));
    return 0;
}

/* NAMED is core.hooksPath, or NULL for git's own folder of hooks. */
static int follow_hooks(const struct repository *repository, const char *named,
                        const char *workspace, struct strlist *followed)
{
    AUTO_FREE char *hooks = named ? git_setting_path(repository->work_tree, named)
                                  : path_join(repository->common_dir, "hooks");
    TRY(hooks ? followed_add(followed, workspace, hooks) : -ENOMEM);
    if (named)
        TRY(follow_hook_names(hooks, workspace, followed));
    AUTO_CLOSE int dir = open(hooks, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_LISTING struct listing listing = { 0 };
    if (dir < 0 || listing_read(dir, SIZE_MAX, &listing) < 0)
        return 0;
    for (struct listed entry; listing_next(&listing, &entry);)
        if (entry.type == DT_LNK)
            TRY(follow_and_free(followed, workspace, path_join(hooks, entry.name)));
    return 0;
}

/* FIELD is a key, a newline and a value. */
static bool names_command(const char *field)
{
    static const char *const keys[] = {
        "core.fsmonitor\n*",   "core.sshcommand\n*", "credential*.helper\n*", "diff.external\n*",
        "diff.*.command\n*",   "diff.*.textconv\n*", "filter.*.clean\n*",     "filter.*.smudge\n*",
        "filter.*.process\n*", "hook.*.command\n*",  "merge.*.driver\n*",
    };
    for (size_t i = 0; i < COUNT(keys); i++)
        if (fnmatch(keys[i], field, 0) == 0)
            return true;
    return false;
}

/* Any word that looks like a path may be a script, as in "python3 tools/strip.py". */
static int follow_command(const char *command, const char *work_tree, const char *workspace,
                          struct strlist *followed)
{
    AUTO_FREE char *words = strdup(command);
    for (char *rest = words; rest;) {
        const char *word = strsep(&rest, " \t\n\"'!;&|<>()=");
        if (strpbrk(word, "/."))
            TRY(follow_and_free(followed, workspace, git_setting_path(work_tree, word)));
    }
    return words ? 0 : -ENOMEM;
}

int repository_followed(const struct repository *repository, const char *workspace,
                        struct strlist *followed)
{
    for (const char *field = NULL; (field = git_next_field(&repository->config, field));) {
        const char *value = strchr(field, '\n');
        if (value && names_command(field))
            TRY(follow_command(value + 1, repository->work_tree, workspace, followed));
        bool is_include = text_after(field, "include.path\n") || text_after(field, "includeif.");
        if (!value || !(is_include || text_after(field, "core.fsmonitor\n")))
            continue;
        const char *folder = is_include ? repository->common_dir : repository->work_tree;
        TRY(follow_and_free(followed, workspace, git_setting_path(folder, value + 1)));
    }
    TRY(followed_add(followed, workspace, repository->common_dir));
    /* An optional folder of hooks that is missing takes effect if the box makes it. */
    const char *written = git_config_value(&repository->config, "core.hookspath");
    if (written && !repository->hooks_path)
        TRY(follow_hooks(repository, written, workspace, followed));
    return follow_hooks(repository, repository->hooks_path, workspace, followed);
}
