/* Verbs that live in programs of their own, so that `cordon` links none of their libraries. */
#include "cli/verbs.h"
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

/* Becomes PROGRAM, which lies beside this executable, with the caller's environment. ARGV[0] is the
 * verb, which PROGRAM gets as its first argument. Returns only on failure, with the exit code. */
static int cli_delegate(const char *program, char **argv)
{
    struct error err = { 0 };
    become(program, argv, &err);
    return say_error(&err, EXIT_USAGE);
}

int verb_fleet(char **argv)
{
    return cli_delegate("cordon-fleet", argv);
}

int verb_scan(char **argv)
{
    return cli_delegate("cordon-scan", argv);
}

int verb_of_server(char **argv)
{
    return cli_delegate("cordon-serve", argv);
}

int verb_of_verifier(char **argv)
{
    return cli_delegate("cordon-verify", argv);
}
