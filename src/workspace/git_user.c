#include "workspace/git_user.h"

#include "base/path.h"
#include "workspace/git.h"
#include "workspace/git_config.h"

static bool has_settings(const char *home)
{
    AUTO_FREE char *classic = path_join(home, ".gitconfig");
    AUTO_FREE char *modern = path_join(home, ".config/git/config");
    return !classic || !modern || access(classic, F_OK) == 0 || access(modern, F_OK) == 0 ||
           getenv("XDG_CONFIG_HOME") || getenv("GIT_CONFIG_GLOBAL");
}

int git_user_settings(const char *home, struct buf *out)
{
    const struct git git = { GIT_AS_USER, "/dev/null" };
    AUTO_BUF struct buf listing = { 0 };
    /* With no git, or no such settings, there is nothing to add. */
    if (!has_settings(home) ||
        git_call(&git, GIT_ARGUMENTS("config", "-z", "--get-regexp", "^user\\.(name|email)$"), NULL,
                 &listing, NULL) < 0)
        return 0;
    return git_config_carry(&listing, out);
}
