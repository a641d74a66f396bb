#include "confined/mirror/pack.h"

#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/folder.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/wire/mirror_output.h"

#include <limits.h>
#include <sys/param.h>

struct packer {
    struct mirror_output out;
    char name[NAME_MAX + 1]; /* of the latest entry, for error messages */
};

/* One folder, now and before. */
struct pair {
    int now;
    int before; /* negative if there was none */
    size_t depth;
};

/* Compares contents, because a box can forge times. */
static bool is_unchanged(int file, const struct stat *status, int before, const char *name)
{
    static char ours[MIRROR_DATA_MAX], theirs[MIRROR_DATA_MAX];
    AUTO_CLOSE int old = before < 0 ? -1 : open_beneath(before, name, O_RDONLY | O_NONBLOCK);
    struct stat was;
    if (old < 0 || fstat(old, &was) < 0 || was.st_mode != status->st_mode ||
        was.st_size != status->st_size)
        return false;
    for (size_t left = (size_t)was.st_size, len; left > 0; left -= len) {
        len = MIN(left, sizeof ours);
        if (fd_read_exactly(file, ours, len) < 0 || fd_read_exactly(old, theirs, len) < 0 ||
            memcmp(ours, theirs, len) != 0)
            return false;
    }
    return true;
}

static int put_file(struct packer *packer, const struct pair *folder, const char *name)
{
    AUTO_CLOSE int file = open_beneath(folder->now, name, O_RDONLY | O_NONBLOCK);
    struct stat status;
    TRY(file);
    TRY(fstat(file, &status) < 0 ? last_errno() : 0);
    return is_unchanged(file, &status, folder->before, name)
               ? 0
               : mirror_put_file(&packer->out, name, file, &status);
}

static int put_entries(struct packer *packer, const struct pair *folder);

/* A folder deeper than the records allow is left out. A diff has a lower limit, and reports it. */
static int put_folder(struct packer *packer, const struct pair *parent, const char *name)
{
    if (parent->depth == MIRROR_DEPTH_MAX)
        return 0;
    AUTO_CLOSE int now = open_beneath(parent->now, name, O_RDONLY | O_DIRECTORY);
    AUTO_CLOSE int before =
        parent->before < 0 ? -1 : open_beneath(parent->before, name, O_RDONLY | O_DIRECTORY);
    struct stat status;
    TRY(now);
    TRY(fstat(now, &status) < 0 ? last_errno() : 0);
    TRY(mirror_put(&packer->out, (struct mirror_record){ MIRROR_ENTER, name,
                                                         (uint16_t)(status.st_mode | S_IRWXU) }));
    TRY(put_entries(packer, &(struct pair){ now, before, parent->depth + 1 }));
    return mirror_put(&packer->out, (struct mirror_record){ MIRROR_LEAVE });
}

/* FIFOs, sockets and devices are never packed, so an entry that became one counts as removed. */
static int put_removals(struct packer *packer, const struct pair *folder)
{
    AUTO_LISTING struct listing listing = { 0 };
    TRY(folder->before < 0 ? 0 : listing_read(folder->before, SIZE_MAX, &listing));
    for (struct listed entry; listing_next(&listing, &entry);) {
        struct stat now = { 0 };
        if (fstatat(folder->now, entry.name, &now, AT_SYMLINK_NOFOLLOW) < 0 && errno != ENOENT)
            return last_errno();
        if (IFTODT(now.st_mode) != entry.type)
            TRY(mirror_put(&packer->out, (struct mirror_record){ MIRROR_REMOVE, entry.name }));
    }
    return 0;
}

static int put_entries(struct packer *packer, const struct pair *folder)
{
    TRY(put_removals(packer, folder));
    AUTO_LISTING struct listing listing = { 0 };
    TRY(listing_read(folder->now, SIZE_MAX, &listing));
    for (struct listed entry; listing_next(&listing, &entry);) {
        text_copy(packer->name, sizeof packer->name, entry.name);
        if (entry.type == DT_REG)
            TRY(put_file(packer, folder, entry.name));
        else if (entry.type == DT_LNK)
            TRY(mirror_put_link(&packer->out, entry.name, folder->now, entry.name));
        else if (entry.type == DT_DIR)
            TRY(put_folder(packer, folder, entry.name));
    }
    return 0;
}

static int put_tree(struct packer *packer, int root, int before)
{
    AUTO_CLOSE int now = open_beneath(root, ".", O_RDONLY | O_DIRECTORY);
    AUTO_CLOSE int old = before < 0 ? -1 : open_beneath(before, ".", O_RDONLY | O_DIRECTORY);
    TRY(now);
    TRY(before < 0 ? 0 : old);
    TRY(mirror_put(&packer->out, (struct mirror_record){ MIRROR_ROOT }));
    TRY(put_entries(packer, &(struct pair){ now, old }));
    TRY(mirror_put(&packer->out, (struct mirror_record){ MIRROR_DONE }));
    return mirror_flush(&packer->out);
}

int pack_folder(int root, int before, int out, struct error *err)
{
    struct packer packer = { { out, TREE_SIZE_MAX }, "." };
    int result = put_tree(&packer, root, before);
    buf_free(&packer.out.queued);
    if (result == -EFBIG)
        return fail(err, result, "it holds more than %s", format_size(TREE_SIZE_MAX).text);
    return result < 0 ? fail(err, result, "%s: %m", packer.name) : 0;
}
