/* Reading a box's output log, for `cordon logs`, and keeping those of its earlier runs. */
#include "host/state/output_log.h"
#include "lib/base/fd.h"
#include "lib/base/folder.h"

#include <sys/stat.h>

#define FOLLOW_INTERVAL_US 50000
#define EARLIER_SIZE_MAX (32 * (off_t)MIB)
#define EARLIER_FILES_MAX 1000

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

/* The files have numbers of one width as their names, so NAMES is sorted oldest first. */
static int list_earlier(int folder, struct strlist *names)
{
    TRY(folder);
    TRY(folder_list(folder, names));
    strlist_sort(names);
    return 0;
}

int output_log_read_earlier(const struct box *box, output_reader *on_output, void *owner,
                            struct error *err)
{
    AUTO_CLOSE int folder = open_beneath(box->fd, OUTPUT_EARLIER, O_PATH | O_DIRECTORY);
    AUTO_STRLIST struct strlist names = { 0 };
    int result = folder == -ENOENT ? 0 : list_earlier(folder, &names);
    for (size_t i = 0; result == 0 && i < names.count; i++) {
        AUTO_CLOSE int fd = open_beneath(folder, names.items[i], O_RDONLY);
        AUTO_BUF struct buf pending = { 0 };
        result = fd < 0 && fd != -ENOENT ? fd : read_records(fd, &pending, on_output, owner);
    }
    return result < 0 ? fail(err, result, "cannot show the earlier logs of box %s: %m", box->name)
                      : 0;
}

static off_t size_of(int folder, const char *name)
{
    struct stat status;
    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 ? status.st_size : 0;
}

static void drop_oldest(int folder, const struct strlist *names)
{
    off_t total = 0;
    for (size_t i = names->count; i-- > 0;) {
        total += size_of(folder, names->items[i]);
        if (total > EARLIER_SIZE_MAX || names->count - i > EARLIER_FILES_MAX)
            unlinkat(folder, names->items[i], 0);
    }
}

void output_log_set_aside(const struct box *box)
{
    static const char *const files[] = { OUTPUT_OLDER, OUTPUT_NEWER };
    if (size_of(box->fd, OUTPUT_OLDER) + size_of(box->fd, OUTPUT_NEWER) == 0)
        return;
    AUTO_CLOSE int folder = make_folders_beneath(box->fd, OUTPUT_EARLIER, 0700);
    AUTO_STRLIST struct strlist names = { 0 };
    if (list_earlier(folder, &names) < 0)
        return;
    unsigned long number = names.count ? strtoul(names.items[names.count - 1], NULL, 10) : 0;
    for (size_t i = 0; i < COUNT(files); i++) {
        char name[32];
        snprintf(name, sizeof name, "%010lu", ++number);
        if (renameat(box->fd, files[i], folder, name) == 0)
            strlist_add(&names, name);
    }
    drop_oldest(folder, &names);
}
