#include "host/state/output_log.h"

#include <endian.h>
#include <sys/uio.h>

#define FILE_SIZE_MAX (8 * (off_t)MIB)

static int start_file(struct output_log *log)
{
    close_fd(&log->fd);
    log->size = 0;
    log->fd = create_beneath(log->folder, OUTPUT_NEWER, O_WRONLY | O_EXCL, 0600);
    return log->fd;
}

int output_log_create(const struct box *box, struct output_log *log, struct error *err)
{
    *log = (struct output_log){ box->fd, -1 };
    unlinkat(box->fd, OUTPUT_OLDER, 0);
    unlinkat(box->fd, OUTPUT_NEWER, 0);
    return start_file(log) < 0 ? fail(err, log->fd, "cannot make the box's log: %m") : 0;
}

void output_log_append(struct output_log *log, int descriptor, const void *bytes, size_t len)
{
    if (log->size >= FILE_SIZE_MAX) {
        /* Renaming over a file would make ext4 write the new one out at once. */
        unlinkat(log->folder, OUTPUT_OLDER, 0);
        renameat(log->folder, OUTPUT_NEWER, log->folder, OUTPUT_OLDER);
        start_file(log);
    }
    uint8_t kind = (uint8_t)descriptor;
    uint32_t size = htobe32((uint32_t)len);
    const struct iovec parts[] = { { &kind, 1 }, { &size, 4 }, { (void *)bytes, len } };
    ssize_t written = pwritev(log->fd, parts, COUNT(parts), log->size);
    if (written == (ssize_t)(len + 5))
        log->size += written;
    else if (written > 0 && ftruncate(log->fd, log->size) < 0)
        close_fd(&log->fd);
}
