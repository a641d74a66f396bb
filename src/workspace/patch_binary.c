/* The patch of a large binary, in memory that does not grow with the file. */
#include "base/fd.h"
#include "base/spawn.h"
#include "base/text.h"
#include "workspace/review.h"

#include <inttypes.h>
#include <stdio.h>

static int put_hunk(const struct review *review, const struct version *version, int out,
                    struct error *err)
{
    AUTO_FREE char *program = installed_path(SURVEY_PROGRAM, err);
    if (!program)
        return error_code(err->code);
    AUTO_CLOSE int content = scratch_file(&review->scratch, "content", err);
    TRY(content);
    unlinkat(review->scratch.dir, "content", 0);
    int result = version->mode ? contents_send(&review->contents, version, content) : 0;
    if (result < 0 || lseek(content, 0, SEEK_SET) < 0 ||
        dprintf(out, "literal %" PRIu64 "\n", version->size) < 0)
        return fail(err, result ?: -errno, "cannot write in %s: %m", review->scratch.path);
    const struct spawn how = {
        .path = program,
        .argv = (char *const[]){ SURVEY_PROGRAM, SURVEY_BINARY_HUNK, NULL },
        .fds = (const int[]){ content, out },
        .fd_count = 2,
        .own_session = true,
    };
    pid_t pid = spawn(&how, err);
    TRY(pid);
    return spawn_wait(pid) == 0 ? 0 : fail(err, -ENOSPC, "cannot write the patch of a binary");
}

/* A file that became a link, or the other way round, has two sections. */
int patch_complete_binary(const struct review *review, const struct change *change, int heading,
                          int out, struct error *err)
{
    static const struct version nothing;
    const struct version *before = S_ISREG(change->before.mode) ? &change->before : &nothing;
    const struct version *after = S_ISREG(change->after.mode) ? &change->after : &nothing;
    AUTO_BUF struct buf text = { 0 };
    if (lseek(heading, 0, SEEK_SET) < 0 || fd_read_all(heading, &text) < 0)
        return fail(err, -errno, "cannot read the patch: %m");
    for (char *rest = text.data; rest && rest[0];) {
        const char *line = strsep(&rest, "\n");
        bool stands_in = text_after(line, "Binary files ");
        if (dprintf(out, "%s\n", stands_in ? "GIT binary patch" : line) < 0)
            return fail(err, -errno, "cannot write in %s: %m", review->scratch.path);
        if (stands_in) {
            TRY(put_hunk(review, after, out, err));
            TRY(put_hunk(review, before, out, err));
        }
    }
    return 0;
}
