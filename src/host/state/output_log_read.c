/* Reading a box's output log, for `cordon logs`. */
#include "host/state/output_log.h"
#include "lib/base/fd.h"

#include <sys/stat.h>

#define FOLLOW_INTERVAL_US 50000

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
