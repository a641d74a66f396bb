/* What a checkpoint stores of a box's files, and the list of edits that goes back into a box. */
#include "fuzz.h"

#include "lib/base/fd.h"
#include "lib/changeset/change.h"
#include "lib/changeset/delta.h"
#include "lib/changeset/edit.h"

/* The list in cordon-changes' answer. Its paths may lie in .git, but never outside the tree. */
static int checkpoint_list(const char *bytes, size_t len, struct buf *result)
{
    AUTO_CHANGES struct changes list = { 0 };
    struct reader reader = reader_of(bytes, len);
    reader_changes_with_git(&reader, &list);
    TRY(reader_finish(&reader));
    for (EACH_CHANGE(at, &list)) {
        AUTO_FREE char *path = text_format("/%s/", at->path);
        EXPECT(path);
        REQUIRE(!strstr(path, "//") && !strstr(path, "/../"));
    }
    buf_put_changes(result, &list);
    return result->failed;
}

/* The input's halves are an old and a new file. The second is also tried as a delta. */
static int delta(const char *bytes, size_t len, struct buf *result)
{
    AUTO_BUF struct buf old = { 0 }, new = { 0 }, made = { 0 }, unused = { 0 };
    TRY(buf_add(&old, bytes, len / 2) ?: buf_add(&new, bytes + len / 2, len - len / 2));
    struct reader steps = reader_of(new.data, new.len);
    delta_apply(&old, &steps, &unused);
    TRY(delta_make(&old, &new, result));
    steps = reader_of(result->data, result->len);
    EXPECT(delta_apply(&old, &steps, &made) == 0);
    REQUIRE(made.len == new.len &&memcmp(buf_text(&made), buf_text(&new), new.len) == 0);
    return 0;
}

static int edit(const char *bytes, size_t len, struct buf *result)
{
    AUTO_CLOSE int list = fd_from_bytes(bytes, len);
    AUTO_BUF struct buf fields = { 0 };
    struct edit read;
    int found = edit_read(list, &fields, &read);
    return found <= 0 ? found : buf_add_text(result, read.path);
}

#define FORTY "0123456789012345678901234567890123456789"

const struct fuzz_target fuzz_targets[] = {
    { "checkpoint",
      checkpoint_list,
      { SEED("\0\0\0\1\0\0\0\7.git/a\0\0\0\0\0\0\0\0\0\201\244" FORTY FORTY) } },
    { "delta", delta, { SEED(FORTY FORTY "abcd" FORTY "efgh" FORTY) } },
    { "edit", edit, { SEED("\0\0\0\066\0\0\0\2a\0" FORTY "modified") } },
    { 0 },
};
