#include "host/git/git_user.h"

#include "host/git/git.h"
#include "host/git/git_config.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fnmatch.h>

int git_user_settings(struct buf *out)
{
    const struct git git = { GIT_AS_USER, "/dev/null" };
    AUTO_BUF struct buf listing = { 0 };
    /* With no git, no such setting, or settings that git cannot read, there is nothing to add. */
    if (git_call(&git, GIT_ARGUMENTS("config", "-z", "--get-regexp", "^user\\.(name|email)$"), NULL,
                 &listing, NULL) < 0)
        return 0;
    return git_config_carry(&listing, out);
}

char *git_path_outside(const char *workspace)
{
    AUTO_FREE char *folders = strdup(getenv("PATH") ?: "");
    AUTO_BUF struct buf kept = { .failed = folders ? 0 : -ENOMEM };
    char *rest = folders;
    for (const char *folder; (folder = strsep(&rest, ":"));)
        if (folder[0] == '/' && !file_passes_through(folder, workspace))
            buf_printf(&kept, "%s%s", kept.len > 0 ? ":" : "", folder);
    /* An empty PATH stands for the current folder. */
    buf_add_text(&kept, kept.len > 0 ? "" : "/usr/bin");
    return buf_take(&kept);
}

static bool is_passed_on(const char *variable, const struct strlist *environment)
{
    static const char *const for_logins[] = {
        "GIT_ASKPASS=*",
        "GIT_SSH*",
        "GIT_SSL_*",
        "GIT_HTTP_*",
        "GIT_PROXY_*",
        "GIT_TERMINAL_PROMPT=*",
        "GIT_COMMITTER_*",
        "GIT_CONFIG_GLOBAL=*",
        "GIT_CONFIG_*SYSTEM=*",
        "GIT_ALLOW_PROTOCOL=*",
    };
    for (size_t i = 0; i < environment->count; i++)
        if (strncmp(environment->items[i], variable, strcspn(variable, "=") + 1) == 0)
            return false;
    for (size_t i = 0; i < COUNT(for_logins); i++)
        if (fnmatch(for_logins[i], variable, 0) == 0)
            return true;
    return !text_after(variable, "GIT_");
}

int git_add_users_variables(const char *workspace, struct strlist *environment)
{
    AUTO_FREE char *path = git_path_outside(workspace);
    if (!path)
        return environment->failed = -ENOMEM;
    strlist_addf(environment, "PATH=%s", path);
    strlist_add(environment, GIT_NO_HOOKS);
    for (char **variable = environ; *variable; variable++)
        if (is_passed_on(*variable, environment))
            strlist_add(environment, *variable);
    return environment->failed;
}
