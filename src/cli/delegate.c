#include "cli/delegate.h"

#include "lib/base/options.h"
#include "lib/base/say.h"
#include "lib/base/spawn.h"

static int become(const char *program, char **argv, struct error *err)
{
    AUTO_FREE char *path = installed_path(program, err);
    if (!path)
        return error_code(err->code);

    AUTO_STRLIST struct strlist words = { 0 };
    strlist_add(&words, path);
    strlist_add_all(&words, argv);
    if (words.failed)
        return fail_memory(err);

    execve(path, words.items, environ);
    return fail(err, last_errno(), "cannot run %s: %m; build or install Cordon again", path);
}

int cli_delegate(const char *program, char **argv)
{
    struct error err = { 0 };
    become(program, argv, &err);
    return say_error(&err, EXIT_USAGE);
}
