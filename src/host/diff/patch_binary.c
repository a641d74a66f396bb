/* The patch of a large binary, in memory that does not grow with the file. */
#include "host/diff/import.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <stdio.h>

struct side {
    int content;
    uint64_t size;
    struct object_id id; /* all zeros if there is no file */
};

static void side_close(struct side *side)
{
    close_fd(&side->content);
}

static int side_open(struct review *review, const struct version *version, struct side *side,
                     struct error *err)
{
    struct git git;
    AUTO(git_run_free) struct git_run run = GIT_RUN_INIT;
    AUTO_BUF struct buf id = { 0 };
    TRY(scratch_git(&review->scratch, review->origin.uses_sha256, &git, err));
    TRY(side->content = scratch_file(&review->scratch, "content", err));
    unlinkat(review->scratch.dir, "content", 0);
    bool exists = S_ISREG(version->mode);
    int result = exists ? contents_send(&review->contents, version, side->content) : 0;
    if (result < 0)
        return fail(err, result, "cannot write in %s: %m", review->scratch.path);
    TRY(git_start(&git, GIT_ARGUMENTS("-c", STREAM_LARGE_FILES, "hash-object", "--stdin"),
                  side->content, -1, &run, err));
    TRY(git_finish(&run, 0, &id, err));
    side->size = exists ? version->size : 0;
    side->id = object_id_in(buf_text(&id));
    if (!exists)
        memset(side->id.text, '0', strlen(side->id.text));
    return 0;
}

static int put_hunk(const struct box *box, const struct side *side, int out, struct error *err)
{
    AUTO(child_free) struct child child = CHILD_INIT;
    if (lseek(side->content, 0, SEEK_SET) < 0 ||
        dprintf(out, "literal %" PRIu64 "\n", side->size) < 0)
        return fail(err, -errno, "cannot write the patch: %m");
    const int fds[CHANGES_FD_COUNT] = { side->content, out, -1, -1, -1, -1 };
    TRY(changes_program_start(box, CHANGES_BINARY_HUNK, fds, 0, &child, err));
    int code = child_finish(&child, NULL, 0, NULL, err);
    return code == 0 ? 0 : fail(err, -ENOSPC, "cannot write the patch of a binary");
}

/* INDEX is git's line "index OLD..NEW MODE", which has the ids of the stand-ins. */
static int put_content(struct review *review, const struct change *change, const char *index,
                       int out, struct error *err)
{
    AUTO(side_close) struct side before = { -1 };
    AUTO(side_close) struct side after = { -1 };
    TRY(side_open(review, &change->before, &before, err));
    TRY(side_open(review, &change->after, &after, err));
    if (dprintf(out, "index %s..%s%s\nGIT binary patch\n", before.id.text, after.id.text,
                strchrnul(index + strlen("index "), ' ')) < 0)
        return fail(err, -errno, "cannot write the patch: %m");
    TRY(put_hunk(review->box, &after, out, err));
    return put_hunk(review->box, &before, out, err);
}

/* A file that became a link, or the other way round, has a second section, which stays as it is. */
int patch_complete_binary(struct review *review, const struct change *change, int heading,
                          bool with_hunks, int out, struct error *err)
{
    AUTO_BUF struct buf text = { 0 };
    if (lseek(heading, 0, SEEK_SET) < 0 || fd_read_all(heading, &text) < 0)
        return fail(err, -errno, "cannot read the patch: %m");
    for (char *rest = text.data; rest && rest[0];) {
        const char *line = strsep(&rest, "\n");
        bool is_index = text_after(line, "index ") && rest && text_after(rest, "Binary files ");
        if (is_index && with_hunks) {
            strsep(&rest, "\n");
            TRY(put_content(review, change, line, out, err));
        } else if (!is_index && dprintf(out, "%s\n", line) < 0) {
            return fail(err, -errno, "cannot write the patch: %m");
        }
    }
    return 0;
}
