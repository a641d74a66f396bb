#include "lib/changeset/stored.h"

#include "lib/base/fd.h"

#include <sys/stat.h>

struct buf stored_begin(uint32_t format)
{
    struct buf bytes = { .limit = STORED_MAX };
    buf_put_u32(&bytes, format);
    return bytes;
}

int stored_write(int dir, const char *name, const struct buf *bytes, enum durability how,
                 struct error *err)
{
    int result = bytes->failed ?: file_replace(dir, name, bytes->data, bytes->len, how);
    return result < 0 ? fail(err, result, "cannot write '%s' in the state folder: %m", name) : 0;
}

static int read_whole(int dir, const char *name, struct buf *bytes)
{
    AUTO_CLOSE int fd = open_beneath(dir, name, O_RDONLY);
    TRY(fd);
    struct stat status;
    if (fstat(fd, &status) < 0)
        return last_errno();
    bytes->limit = STORED_MAX;
    char *room = buf_reserve(bytes, (size_t)status.st_size);
    if (!room)
        return error_code(bytes->failed);
    TRY(fd_read_exactly(fd, room, (size_t)status.st_size));
    buf_commit(bytes, (size_t)status.st_size);
    return 0;
}

int stored_read(int dir, const char *name, uint32_t newest, struct buf *bytes,
                struct reader *fields, struct error *err)
{
    int result = read_whole(dir, name, bytes);
    if (result < 0)
        return fail(err, result, "cannot read '%s' in the state folder: %m", name);
    *fields = reader_of(bytes->data, bytes->len);
    uint32_t format = reader_u32(fields);
    if (format > newest)
        return fail_newer(err, "'%s' in the state folder has format %u, so it", name, format);
    fields->failed |= format == 0;
    return (int)format;
}

int stored_finish(const struct reader *fields, const char *name, struct error *err)
{
    if (reader_finish(fields) < 0)
        return fail(err, -EBADMSG, "'%s' in the state folder is damaged", name);
    return 0;
}

int stored_refuse_newer(int dir, const char *name, uint32_t newest, struct error *err)
{
    AUTO_BUF struct buf bytes = { 0 };
    struct reader fields;
    return stored_read(dir, name, newest, &bytes, &fields, err) == -ENOTSUP ? -ENOTSUP : 0;
}
