#include "host/git/git_user.h"

#include "host/git/git.h"
#include "host/git/git_config.h"

int git_user_settings(struct buf *out)
{
    const struct git git = { GIT_AS_USER, "/dev/null" };
    AUTO_BUF struct buf listing = { 0 };
    AUTO(git_run_free) struct git_run run = GIT_RUN_INIT;
    const int none_found = 1;
    struct error ignored;
    /* With no git, or settings that it cannot read, there is nothing to add. */
    if (git_start(&git, GIT_ARGUMENTS("config", "-z", "--get-regexp", "^user\\.(name|email)$"), -1,
                  -1, &run, &ignored) < 0 ||
        git_finish(&run, none_found, &listing, &ignored) < 0)
        return 0;
    return git_config_carry(&listing, out);
}
