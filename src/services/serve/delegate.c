#include "services/serve/delegate.h"

#include "lib/base/child.h"
#include "lib/base/fd.h"
#include "lib/base/options.h"

/* Gives true if REPORT is {"error": {"kind", "message"}}, and puts any message in ERR. */
static bool take_error(const json_t *report, struct error *err)
{
    const json_t *error = json_object_get(report, "error");
    if (json_text_at(error, "message"))
        error_set(err, -EIO, "%s", json_text_at(error, "message"));
    return json_is_object(error);
}

int cordon_run(char *const *words, const int attached[3], struct buf *out, struct error *err)
{
    AUTO_STRLIST struct strlist argv = { 0 };
    strlist_add_all(&argv, WORDS("cordon", ERROR_REPORT_OPTION));
    if (strlist_add_all(&argv, words) < 0)
        return fail_memory(err);
    AUTO_CLOSE int errors = fd_from_bytes("", 0);
    if (errors < 0)
        return fail(err, -EIO, "cannot start cordon: too many files are open");
    int fds[] = { -1, -1, -1, -1, -1, [ERROR_REPORT_FD] = errors };
    for (int i = 0; attached && i < 3; i++)
        fds[STDERR_FILENO + i] = attached[i];
    const struct spawn how = {
        NULL, argv.items, environ, fds, COUNT(fds), .own_session = true, .outlives_parent = true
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

int cordon_ask(char *const *words, const int attached[3], json_t **answer, struct error *err)
{
    AUTO_BUF struct buf text = { .limit = ANSWER_MAX };
    int exit_code = cordon_run(words, attached, &text, err);
    TRY(exit_code);
    /* `matrix` runs in another program, which reports a failure only on standard output. */
    *answer = json_loadb(buf_text(&text), text.len, 0, NULL);
    if (*answer && !take_error(*answer, err))
        return 0;
    json_decref(take_ptr(answer));
    if (exit_code == 0)
        return fail(err, -EIO, "`cordon %s` printed no JSON", words[0]);
    err->code = -EBUSY;
    return -EBUSY;
}
