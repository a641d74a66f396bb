#include "services/serve/delegate.h"

#include "lib/base/fd.h"
#include "lib/base/options.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"

#include <sys/mman.h>

static int read_back(int fd, struct buf *out)
{
    return lseek(fd, 0, SEEK_SET) < 0 ? last_errno() : fd_read_all(fd, out);
}

static void take_complaint(int fd, int exit_code, struct error *err)
{
    AUTO_BUF struct buf said = { .limit = MIB };
    read_back(fd, &said);
    const char *text = buf_text(&said), *rest = text_after(text, "cordon: ");
    text = rest ? rest : text;
    int len = (int)strlen(text) - text_ends_with(text, "\n");
    if (len > 0)
        error_set(err, -EIO, "%.*s", len, text);
    else if (exit_code != 0)
        error_set(err, -EIO, "cordon exited with %d", exit_code);
}

/* Into files, not pipes, so that neither stream can hold up the other. */
int cordon_run(char *const *words, const int attached[2], struct buf *out, struct error *err)
{
    AUTO_FREE char *path = installed_path("cordon", err);
    if (!path)
        return fail(err, -EIO, "cannot find the cordon program; build or install Cordon again");
    AUTO_STRLIST struct strlist argv = { 0 };
    strlist_add(&argv, path);
    if (strlist_add_all(&argv, words) < 0)
        return fail_memory(err);
    AUTO_CLOSE int output = memfd_create("output", MFD_CLOEXEC);
    AUTO_CLOSE int errors = memfd_create("errors", MFD_CLOEXEC);
    if (output < 0 || errors < 0)
        return fail(err, -EIO, "cannot start cordon: too many files are open");
    const int fds[] = { -1, output, errors, attached ? attached[0] : -1,
                        attached ? attached[1] : -1 };
    const struct spawn how = { path,
                               argv.items,
                               environ,
                               fds,
                               attached ? 5 : 3,
                               .own_session = true,
                               .outlives_parent = true };
    pid_t pid = spawn(&how, err);
    TRY(pid);
    int exit_code = spawn_wait(pid);
    take_complaint(errors, exit_code, err);
    if (out && read_back(output, out) < 0)
        return fail(err, -EMSGSIZE, "the result is too large to serve; use `cordon %s`", words[0]);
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
    if (*answer && !json_is_object(json_object_get(*answer, "error")))
        return 0;
    json_decref(take_ptr(answer));
    if (exit_code == 0)
        return fail(err, -EIO, "`cordon %s` printed no JSON", words[0]);
    err->code = -EBUSY;
    return -EBUSY;
}
