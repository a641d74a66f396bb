/* The attributes are kept as pairs of a string and a blob. */
#include "host/apply/attributes.h"

#include "lib/base/error.h"
#include "lib/base/fd.h"
#include "lib/base/reader.h"
#include "lib/base/text.h"

#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#define ACL "system.posix_acl_access"
#define FOLDER_ACL "system.posix_acl_default"
#define LABEL "security.selinux"

static bool is_absent(int code)
{
    return code == ENODATA || code == ENOTSUP;
}

static int add(const char *path, const char *name, const char *new_name, struct buf *attributes)
{
    char value[XATTR_SIZE_MAX];
    ssize_t len = getxattr(path, name, value, sizeof value);
    if (len < 0)
        return is_absent(errno) ? 0 : last_errno();
    buf_put_string(attributes, new_name);
    return buf_put_blob(attributes, value, (size_t)len);
}

int attributes_read(int fd, struct buf *attributes)
{
    const struct fd_path path = fd_path(fd);
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISDIR(status.st_mode))
        return add(path.text, FOLDER_ACL, ACL, attributes);
    char names[XATTR_LIST_MAX];
    ssize_t len = listxattr(path.text, names, sizeof names);
    if (len <= 0)
        return len == 0 || is_absent(errno) ? 0 : last_errno();
    /* Not the rest of security.*: capabilities and signatures were meant for the old content. */
    for (const char *name = names; name < names + len; name += strlen(name) + 1)
        if (text_after(name, "user.") || text_equal(name, LABEL) ||
            text_equal(name, "system.nfs4_acl"))
            TRY(add(path.text, name, name, attributes));
    /* Last, since it may take away the permission to write the others. */
    return add(path.text, ACL, ACL, attributes);
}

int attributes_write(int fd, const struct buf *attributes)
{
    if (fremovexattr(fd, ACL) < 0 && !is_absent(errno) && errno != EPERM)
        return last_errno();
    struct reader fields = reader_of(attributes->data, attributes->len);
    while (fields.left > 0 && !fields.failed) {
        size_t len;
        const char *name = reader_string(&fields, XATTR_NAME_MAX);
        const void *value = reader_blob(&fields, &len);
        if (!fields.failed && fsetxattr(fd, name, value, len, 0) < 0 && !text_equal(name, LABEL))
            return last_errno();
    }
    return reader_finish(&fields);
}
