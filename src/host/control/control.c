#include "host/control/control.h"

#include <sys/socket.h>

/* The address goes through the folder's descriptor, because the whole path may be too long for an
 * address. */
struct sockaddr_un control_address(const struct box *box)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof address.sun_path, "%s/" CONTROL_SOCKET,
             fd_path(box->fd).text);
    return address;
}

int control_listen(const struct box *box, struct error *err)
{
    struct sockaddr_un address = control_address(box);
    unlinkat(box->fd, CONTROL_SOCKET, 0);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return fail(err, -errno, "cannot make the control socket of box %s: %m", box->name);
    return take_fd(&fd);
}

int control_send(int socket, const json_t *message, const int *fds, size_t fd_count,
                 struct error *err)
{
    AUTO_BUF struct buf text = { .limit = CONTROL_MESSAGE_MAX };
    AUTO_BUF struct buf framed = { 0 };
    if (json_append_to(&text, message) < 0 || buf_put_blob(&framed, text.data, text.len) < 0)
        return fail(err, -EMSGSIZE, "a message for the monitor is too large");
    for (size_t done = 0; done < framed.len;) {
        ssize_t sent =
            fd_send_with(socket, framed.data + done, framed.len - done, fds, done ? 0 : fd_count);
        if (sent < 0)
            return fail(err, -EPIPE, "the box has stopped");
        done += (size_t)sent;
    }
    return 0;
}
