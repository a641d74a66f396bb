#include "lib/wire/mirror_output.h"

#include "lib/base/error.h"
#include "lib/base/fd.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>

int mirror_flush(struct mirror_output *out)
{
    if (out->queued.len > out->room)
        return -EFBIG;
    out->room -= out->queued.len;
    int result = fd_write_all(out->fd, out->queued.data, out->queued.len);
    buf_reset(&out->queued);
    return result;
}

int mirror_put(struct mirror_output *out, struct mirror_record record)
{
    TRY(mirror_record_put(&out->queued, &record));
    return out->queued.len < MIRROR_DATA_MAX ? 0 : mirror_flush(out);
}

/* The file may be changing meanwhile, so nothing beyond SIZE is read. gVisor reports no holes,
 * and some of its files cannot even be asked, so a piece of zeros is skipped too. */
static int put_data(struct mirror_output *out, int file, off_t size)
{
    static char piece[MIRROR_DATA_MAX];
    for (off_t at = 0; at < size;) {
        off_t data = lseek(file, at, SEEK_DATA);
        if (data < 0 && errno != EINVAL)
            return errno == ENXIO ? 0 : last_errno();
        at = MAX(at, data);
        ssize_t got = pread(file, piece, MIN(sizeof piece, (size_t)MAX(size - at, 0)), at);
        if (got <= 0)
            return got < 0 ? last_errno() : 0;
        if (piece[0] || memcmp(piece, piece + 1, (size_t)got - 1) != 0)
            TRY(mirror_put(out, (struct mirror_record){ MIRROR_DATA, .number = (uint64_t)at, piece,
                                                        (size_t)got }));
        at += got;
    }
    return 0;
}

int mirror_put_file(struct mirror_output *out, const char *name, int file,
                    const struct stat *status)
{
    int64_t seconds = MIN(MAX(status->st_mtim.tv_sec, 0), INT64_MAX / NANOSECONDS_PER_SECOND - 1);
    uint64_t mtime = (uint64_t)(seconds * NANOSECONDS_PER_SECOND + status->st_mtim.tv_nsec);
    TRY(mirror_put(out,
                   (struct mirror_record){ MIRROR_FILE, .number = (uint64_t)status->st_size }));
    TRY(put_data(out, file, status->st_size));
    return mirror_put(
        out, (struct mirror_record){ MIRROR_KEEP, name, (uint16_t)status->st_mode, mtime });
}

int mirror_put_link(struct mirror_output *out, const char *name, int folder, const char *link)
{
    static char target[PATH_MAX + 1];
    ssize_t len = readlinkat(folder, link, target, PATH_MAX);
    TRY(len < 0 ? last_errno() : 0);
    target[len] = '\0';
    return mirror_put(
        out, (struct mirror_record){ MIRROR_LINK, name, .data = target, .len = (size_t)len + 1 });
}
