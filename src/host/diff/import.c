#include "host/diff/import.h"

#include "lib/base/fd.h"

#include <inttypes.h>

bool change_is_large(const struct change *change)
{
    return change->before.size > LARGE_FILE || change->after.size > LARGE_FILE;
}

static int put_file(const struct review *review, const struct change *change,
                    const struct version *version, bool use_stubs, int stream)
{
    bool is_gitlink = version->mode == MODE_GITLINK;
    bool by_hash = version->size > LARGE_FILE && (use_stubs || change_keeps_content(change));
    AUTO_BUF struct buf header = { 0 };
    buf_printf(&header, "M %06o %s ", version_git_mode(version),
               is_gitlink ? version_id(version).text : "inline");
    git_quote(&header, change->path);
    buf_add_text(&header, "\n");
    if (!is_gitlink)
        buf_printf(&header, "data %" PRIu64 "\n", by_hash ? 1 + HASH_BYTES : version->size);
    if (by_hash) {
        buf_put_u8(&header, '\0');
        buf_add(&header, version->hash, HASH_BYTES);
    }
    TRY(header.failed ?: fd_write_all(stream, header.data, header.len));
    return by_hash || is_gitlink ? 0 : contents_send(&review->contents, version, stream);
}

static int put_commit(const struct review *review, const struct changes *list, bool is_after,
                      bool use_stubs, int stream, struct error *err)
{
    if (dprintf(stream, "commit refs/%s\ncommitter - <> 0 +0000\ndata 0\n",
                is_after ? "after" : "before") < 0)
        return fail(err, -errno, "cannot write in %s: %m", review->scratch.path);
    for (EACH_CHANGE(at, list)) {
        const struct version *version = is_after ? &at->after : &at->before;
        int result = version->mode ? put_file(review, at, version, use_stubs, stream) : 0;
        if (result < 0)
            return contents_failure(result, at->path, err);
    }
    return 0;
}

int import_changes(struct review *review, const struct changes *list, bool use_stubs,
                   struct error *err)
{
    TRY(scratch_make_repository(&review->scratch, err));
    AUTO_CLOSE int stream = scratch_file(&review->scratch, "import", err);
    TRY(stream);
    unlinkat(review->scratch.dir, "import", 0);
    TRY(put_commit(review, list, false, use_stubs, stream, err));
    TRY(put_commit(review, list, true, use_stubs, stream, err));
    return git_capture(&review->scratch.git,
                       GIT_ARGUMENTS("-c", "pack.compression=0", "fast-import", "--quiet",
                                     "--force", "--depth=0", "--big-file-threshold=8m"),
                       stream, 0, NULL, err);
}
