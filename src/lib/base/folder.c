#include "lib/base/folder.h"

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <sys/stat.h>

#define LISTING_MAX (256 * MIB)

void listing_free(struct listing *listing)
{
    buf_free(&listing->entries);
}

static bool add_entry(int dir, const struct dirent64 *entry, struct buf *entries)
{
    if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, ".."))
        return false;
    unsigned char type = entry->d_type;
    if (type == DT_UNKNOWN) {
        struct stat status;
        /* If this fails, the caller's open will fail too, and report why. */
        bool known = fstatat(dir, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0;
        type = known ? IFTODT(status.st_mode) : DT_REG;
    }
    buf_put_u8(entries, type);
    buf_add(entries, entry->d_name, strlen(entry->d_name) + 1);
    return true;
}

int listing_read(int dir, size_t most, struct listing *listing)
{
    _Alignas(struct dirent64) char chunk[8 * KIB];
    const struct dirent64 *batch[sizeof chunk / offsetof(struct dirent64, d_name) + 1];
    listing->entries.limit = LISTING_MAX;
    for (size_t count = 0; count < most && !listing->entries.failed;) {
        ssize_t got = getdents64(dir, chunk, sizeof chunk);
        if (got < 0)
            return last_errno();
        if (got == 0)
            break;
        size_t used = 0;
        for (ssize_t at = 0; at < got; at += ((struct dirent64 *)(chunk + at))->d_reclen) {
            const struct dirent64 *entry = (struct dirent64 *)(chunk + at);
            size_t place = used++;
            for (; listing->by_inode && place > 0 && batch[place - 1]->d_ino > entry->d_ino;
                 place--)
                batch[place] = batch[place - 1];
            batch[place] = entry;
        }
        for (size_t i = 0; i < used; i++)
            count += add_entry(dir, batch[i], &listing->entries);
    }
    return listing->entries.failed;
}

bool listing_next(struct listing *listing, struct listed *entry)
{
    if (listing->next >= listing->entries.len || listing->entries.failed) {
        listing->next = 0;
        return false;
    }
    entry->type = (unsigned char)listing->entries.data[listing->next];
    entry->name = listing->entries.data + listing->next + 1;
    listing->next += strlen(entry->name) + 2;
    return true;
}

int folder_list(int dir, struct strlist *names)
{
    AUTO_CLOSE int fd = openat(dir, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return last_errno();
    AUTO_LISTING struct listing listing = { 0 };
    int result = listing_read(fd, SIZE_MAX, &listing);
    for (struct listed entry; listing_next(&listing, &entry);)
        TRY(strlist_add(names, entry.name));
    /* A folder that has just been removed has no more names. */
    return result == -ENOENT ? 0 : result;
}
