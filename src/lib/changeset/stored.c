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

int stored_read(int dir, const char *name, uint32_t newest, struct buf *bytes,
                struct reader *fields, struct error *err)
{
    AUTO_CLOSE int fd = open_beneath(dir, name, O_RDONLY);
    struct stat status;
    bytes->limit = STORED_MAX;
    /* Reserved at once, so that a large buffer is not moved as it grows. */
    if (fstat(fd, &status) == 0)
        buf_reserve(bytes, (size_t)status.st_size);
    int result = fd < 0 ? fd : fd_read_all(fd, bytes);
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
