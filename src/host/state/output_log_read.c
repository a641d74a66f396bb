/* Reading a box's output log, for `cordon logs`. */
#include "host/state/output_log.h"
#include "lib/base/fd.h"

#include <sys/stat.h>

#define FOLLOW_INTERVAL_US 50000

/* An incomplete record stays in PENDING, because the rest of it may still be written. */
static int read_records(int fd, struct buf *pending, output_reader *on_output, void *owner)
{
    TRY(fd < 0 ? 0 : fd_read_all(fd, pending));
    struct reader reader = reader_of(pending->data, pending->len);
    for (;;) {
        size_t left = reader.left, len;
        int descriptor = reader_u8(&reader);
        const char *bytes = reader_blob(&reader, &len);
        if (reader.failed) {
            buf_consume(pending, pending->len - left);
            return 0;
        }
        TRY(on_output(owner, descriptor == STDERR_FILENO ? 2 : 1, bytes, len));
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
    AUTO_BUF struct buf pending = { 0 };
    AUTO_CLOSE int fd = open_beneath(box->fd, OUTPUT_OLDER, O_RDONLY);
    for (;;) {
        /* Both are checked before reading, so that no output written in between is missed. */
        bool more_to_come = follow && box_is_running(box), replaced = was_replaced(box, fd);
        int result = read_records(fd, &pending, on_output, owner);
        if (result < 0)
            return fail(err, result, "cannot show the log of box %s: %m", box->name);
        if (replaced) {
            close_fd(&fd);
            buf_reset(&pending);
            fd = open_beneath(box->fd, OUTPUT_NEWER, O_RDONLY);
        } else if (more_to_come) {
            usleep(FOLLOW_INTERVAL_US);
        }
        if (!more_to_come && (!replaced || fd < 0))
            return 0;
    }
}
