/* Verbs that live in programs of their own, so that `cordon` links none of their libraries. */
#include "cli/verbs.h"
#include "lib/base/options.h"
#include "lib/base/say.h"
#include "lib/base/spawn.h"

/* Executes PROGRAM, which lies beside this executable, with the caller's environment. ARGV[0] is
 * the verb, which PROGRAM gets as its first argument. Returns only on failure, with the exit code.
 */
static int delegate(const char *program, char **argv)
{
    struct error err;
    AUTO_FREE char *path = installed_path(program, &err);
    if (!path)
        return say_error(&err, EXIT_USAGE);
    AUTO_STRLIST struct strlist words = { 0 };
    strlist_add(&words, path);
    strlist_add_all(&words, argv);
    if (words.failed)
        fail_memory(&err);
    else if (execve(path, words.items, environ) < 0)
        fail(&err, last_errno(), "cannot run %s: %m; build or install Cordon again", path);
    return say_error(&err, EXIT_USAGE);
}

int verb_fleet(char **argv)
{
    return delegate("cordon-fleet", argv);
}

int verb_scan(char **argv)
{
    return delegate("cordon-scan", argv);
}

int verb_of_server(char **argv)
{
    return delegate("cordon-serve", argv);
}

int verb_of_verifier(char **argv)
{
    return delegate("cordon-verify", argv);
}
