#include "box/system/system.h"
#include "lib/base/text.h"

#include <sys/socket.h>
#include <sys/un.h>

static struct sockaddr_un address_of(const char *path)
{
    struct sockaddr_un address = { AF_UNIX };
    text_copy(address.sun_path, sizeof address.sun_path, path);
    return address;
}

int system_listen(const char *path, struct error *err)
{
    const struct sockaddr_un address = address_of(path);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (const void *)&address, sizeof address) < 0 || chmod(path, 0666) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return fail(err, -errno, "cannot listen on %s: %m", path);
    return take_fd(&fd);
}

int system_dial(const char *path)
{
    const struct sockaddr_un address = address_of(path);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (const void *)&address, sizeof address) < 0)
        return last_errno();
    return take_fd(&fd);
}
