/* Writes the patch of a large binary, in memory that does not grow with the file. */
#include "host/diff/import.h"
#include "lib/base/text.h"

#include <stdio.h>

/* Gives a file with the version's content, and sets its git ID: all zeros if there is no file. */
static int open_content(struct review *review, const struct version *version, struct object_id *id,
                        struct error *err)
{
    AUTO_BUF struct buf output = { 0 };
    AUTO_CLOSE int content = scratch_file(&review->scratch, "content", err);
    TRY(content);
    unlinkat(review->scratch.dir, "content", 0);
    bool exists = S_ISREG(version->mode);
    int result = exists ? contents_send(&review->contents, version, content) : 0;
    if (result < 0)
        return fail(err, result, "cannot write in %s: %m", review->scratch.path);
    TRY(git_capture(&review->scratch.git,
                    GIT_ARGUMENTS("-c", STREAM_LARGE_FILES, "hash-object", "--stdin"), content, 0,
                    &output, err));
    *id = object_id_in(buf_text(&output));
    if (!exists)
        memset(id->text, '0', strlen(id->text));
    return take_fd(&content);
}

static int put_hunk(const struct box *box, int content, int out, struct error *err)
{
    AUTO(child_free) struct child child = CHILD_INIT;
    intmax_t size = lseek(content, 0, SEEK_END);
    if (size < 0 || lseek(content, 0, SEEK_SET) < 0 || dprintf(out, "literal %jd\n", size) < 0)
        return fail(err, -errno, "cannot write the patch: %m");
    const int fds[CHANGES_FD_COUNT] = { content, out, -1, -1, -1, -1 };
    TRY(changes_program_start(box, CHANGES_BINARY_HUNK, fds, 0, &child, err));
    int code = child_finish(&child, NULL, 0, NULL, err);
    return code == 0 ? 0 : fail(err, -ENOSPC, "cannot write the patch of a binary");
}

/* INDEX is git's line "index OLD..NEW MODE", which has the ids of the stubs. */
static int put_content(struct review *review, const struct change *change, const char *index,
                       int out, struct error *err)
{
    struct object_id old_id, new_id;
    AUTO_CLOSE int before = open_content(review, &change->before, &old_id, err);
    AUTO_CLOSE int after = before < 0 ? before : open_content(review, &change->after, &new_id, err);
    TRY(after);
    if (dprintf(out, "index %s..%s%s\nGIT binary patch\n", old_id.text, new_id.text,
                strchrnul(index + strlen("index "), ' ')) < 0)
        return fail(err, -errno, "cannot write the patch: %m");
    TRY(put_hunk(review->box, after, out, err));
    return put_hunk(review->box, before, out, err);
}

/* Git writes only the heading, from stubs, since it would hold several copies of the content in
 * memory. A file that became a link, or the reverse, has a second section, copied unchanged. */
int patch_large_binary(struct review *review, const struct changes *one, bool with_hunks, int out,
                       struct error *err)
{
    AUTO_BUF struct buf text = { 0 };
    TRY(import_changes(review, one, true, err));
    TRY(git_call(&review->scratch.git, GIT_ARGUMENTS("diff-tree", "-r", "-p", IMPORTED_TREES), NULL,
                 &text, err));
    for (char *rest = text.data; rest && rest[0];) {
        const char *line = strsep(&rest, "\n");
        bool is_index = text_after(line, "index ") && rest && text_after(rest, "Binary files ");
        if (is_index && with_hunks) {
            strsep(&rest, "\n");
            TRY(put_content(review, one->items, line, out, err));
        } else if (!is_index && dprintf(out, "%s\n", line) < 0) {
            return fail(err, -errno, "cannot write the patch: %m");
        }
    }
    return 0;
}
