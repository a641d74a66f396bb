#include "host/snapshot/untouched.h"

#include "host/state/history.h"
#include "lib/changeset/stored.h"

#include <string.h>

#define UNTOUCHED_FILE "untouched"
#define COARSEST_CLOCK_SECONDS 2

/* A write in the same tick of the clock as the copying would leave no trace. So a new folder is
 * backdated, and a file that is as new as its copy rules the shortcut out. */
static int put_stamp(int copy, const char *path, bool is_new, struct buf *stamps)
{
    AUTO_CLOSE int fd = open_beneath(copy, path, O_PATH | O_NOFOLLOW);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -ESTALE;
    const struct timespec past = { status.st_ctime - COARSEST_CLOCK_SECONDS };
    if (is_new && S_ISDIR(status.st_mode) &&
        (utimensat(fd, ".", (const struct timespec[]){ past, past }, 0) < 0 ||
         fstat(fd, &status) < 0))
        return last_errno();
    const struct version version = version_of(&status);
    buf_put_u64(stamps, version.inode);
    buf_put_u64(stamps, (uint64_t)version.mtime);
    buf_put_u64(stamps, (uint64_t)version.ctime);
    return version.mtime < version.ctime ? stamps->failed : -ESTALE;
}

static int put_stamps(const struct box *box, const struct strlist *paths, bool is_new,
                      struct buf *stamps)
{
    AUTO_CLOSE int copy = open_beneath(box->fd, COPY_FOLDER, O_PATH | O_DIRECTORY);
    for (size_t i = 0; i < paths->count; i++)
        TRY(put_stamp(copy, paths->items[i], is_new, stamps));
    return paths->failed;
}

void untouched_note(const struct box *box, const struct strlist *paths)
{
    AUTO_BUF struct buf bytes = stored_begin(1);
    buf_put_strlist(&bytes, paths);
    if (put_stamps(box, paths, true, &bytes) == 0)
        stored_write(box->fd, UNTOUCHED_FILE, &bytes, SURVIVES_KILL, NULL);
}

bool untouched_holds(const struct box *box)
{
    AUTO_BUF struct buf bytes = { 0 };
    AUTO_BUF struct buf stamps = { 0 };
    AUTO_STRLIST struct strlist paths = { 0 };
    struct reader fields;
    return stored_read(box->fd, UNTOUCHED_FILE, 1, &bytes, &fields, NULL) > 0 &&
           reader_strlist(&fields, &paths) == 0 && put_stamps(box, &paths, false, &stamps) == 0 &&
           stamps.len > 0 && stamps.len == fields.left &&
           memcmp(stamps.data, fields.next, stamps.len) == 0;
}
