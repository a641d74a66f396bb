#include "services/serve/delegate.h"

#include "lib/base/child.h"
#include "lib/base/options.h"

#include <sys/mman.h>

/* Puts the message of REPORT, {"error": {"kind", "message"}}, in ERR. Gives false if it has none.
 */
static bool take_error(const json_t *report, struct error *err)
{
    const char *message = json_text_at(json_object_get(report, "error"), "message");
    if (message)
        error_set(err, -EIO, "%s", message);
    return message != NULL;
}

int cordon_run(char *const *words, const int attached[2], struct buf *out, struct error *err)
{
    AUTO_FREE char *path = installed_path("cordon", err);
    if (!path)
        return fail(err, -EIO, "cannot find the cordon program; build or install Cordon again");
    AUTO_STRLIST struct strlist argv = { 0 };
    strlist_add_all(&argv, WORDS(path, ERROR_REPORT_OPTION));
    if (strlist_add_all(&argv, words) < 0)
        return fail_memory(err);
    AUTO_CLOSE int errors = memfd_create("error", MFD_CLOEXEC);
    if (errors < 0)
        return fail(err, -EIO, "cannot start cordon: too many files are open");
    const int fds[] = { -1,
                        -1,
                        -1,
                        attached ? attached[0] : -1,
                        attached ? attached[1] : -1,
                        [ERROR_REPORT_FD] = errors };
    const struct spawn how = {
        path, argv.items, environ, fds, COUNT(fds), .own_session = true, .outlives_parent = true
    };
    AUTO_BUF struct buf unwanted = { 0 };
    int exit_code = child_run(&how, out ?: &unwanted, 0, err);
    if (exit_code == -EMSGSIZE)
        return fail(err, -EMSGSIZE, "the result is too large to serve; use `cordon %s`", words[0]);
    if (exit_code <= 0)
        return exit_code;
    AUTO_JSON *report = lseek(errors, 0, SEEK_SET) < 0 ? NULL : json_loadfd(errors, 0, NULL);
    if (!take_error(report, err))
        error_set(err, -EIO, "cordon exited with %d", exit_code);
    return exit_code;
}

int cordon_do(char *const *words, struct buf *out, struct error *err)
{
    int exit_code = cordon_run(words, NULL, out, err);
    if (exit_code <= 0)
        return exit_code;
    err->code = exit_code == EXIT_USAGE ? -EINVAL : -EBUSY;
    return error_code(err->code);
}

int cordon_ask(char *const *words, json_t **answer, struct error *err)
{
    AUTO_BUF struct buf text = { .limit = ANSWER_MAX };
    int exit_code = cordon_run(words, NULL, &text, err);
    TRY(exit_code);
    *answer = json_loadb(buf_text(&text), text.len, 0, NULL);
    if (*answer && !take_error(*answer, err))
        return 0;
    json_decref(take_ptr(answer));
    if (exit_code == 0)
        return fail(err, -EIO, "`cordon %s` printed no JSON", words[0]);
    err->code = -EBUSY;
    return -EBUSY;
}
