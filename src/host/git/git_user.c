#include "host/git/git_user.h"

#include "host/git/git.h"
#include "host/git/git_config.h"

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
