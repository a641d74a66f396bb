#include "host/state/output_log.h"

#include "lib/base/fd.h"

#include <endian.h>
#include <sys/stat.h>
#include <sys/uio.h>

#define FILE_SIZE_MAX (8 * (off_t)MIB)
#define FOLLOW_INTERVAL_US 50000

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

struct reading {
    struct buf pending;
    output_reader *on_output;
    void *owner;
};

static void reading_free(struct reading *reading)
{
    buf_free(&reading->pending);
}

/* Half a record is kept, for the rest may yet be written. */
static int read_records(int fd, struct reading *reading)
{
    TRY(fd < 0 ? 0 : fd_read_all(fd, &reading->pending));
    struct reader reader = reader_of(reading->pending.data, reading->pending.len);
    for (;;) {
        size_t left = reader.left, len;
        int descriptor = reader_u8(&reader);
        const char *bytes = reader_blob(&reader, &len);
        if (reader.failed) {
            buf_consume(&reading->pending, reading->pending.len - left);
            return 0;
        }
        TRY(reading->on_output(reading->owner, descriptor == STDERR_FILENO ? 2 : 1, bytes, len));
    }
}

static bool was_replaced(const struct box *box, int fd)
{
    struct stat named, held;
    return fstatat(box->fd, OUTPUT_NEWER, &named, 0) == 0 &&
           (fstat(fd, &held) < 0 || held.st_ino != named.st_ino);
}

int output_log_read(const struct box *box, bool follow, output_reader *on_output, void *owner,
                    struct error *err)
{
    AUTO(reading_free) struct reading reading = { { 0 }, on_output, owner };
    AUTO_CLOSE int fd = open_beneath(box->fd, OUTPUT_OLDER, O_RDONLY);
    for (;;) {
        /* Both are asked before reading, so that nothing written meanwhile is missed. */
        bool more_to_come = follow && box_is_running(box), replaced = was_replaced(box, fd);
        int result = read_records(fd, &reading);
        if (result < 0)
            return fail(err, result, "cannot show the log of box %s: %m", box->name);
        if (replaced) {
            close_fd(&fd);
            buf_reset(&reading.pending);
            fd = open_beneath(box->fd, OUTPUT_NEWER, O_RDONLY);
        } else if (more_to_come) {
            usleep(FOLLOW_INTERVAL_US);
        }
        if (!more_to_come && (!replaced || fd < 0))
            return 0;
    }
}
