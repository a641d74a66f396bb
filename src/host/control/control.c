#include "host/control/control.h"

#include "lib/base/text.h"

#include <sys/socket.h>
#include <sys/un.h>

#define RETRY_MICROSECONDS 5000

/* By way of the folder's descriptor, because the whole path may be too long for an address. */
static struct sockaddr_un address_of(const struct box *box)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof address.sun_path, "%s/" CONTROL_SOCKET,
             fd_path(box->fd).text);
    return address;
}

int control_listen(const struct box *box, struct error *err)
{
    struct sockaddr_un address = address_of(box);
    unlinkat(box->fd, CONTROL_SOCKET, 0);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return fail(err, -errno, "cannot make the control socket of box %s: %m", box->name);
    return take_fd(&fd);
}

int control_try_connect(const struct box *box)
{
    struct sockaddr_un address = address_of(box);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return last_errno();
    return take_fd(&fd);
}

int control_connect(const struct box *box, struct error *err)
{
    while (box_is_running(box)) {
        int fd = control_try_connect(box);
        if (fd >= 0)
            return fd;
        if (fd != -ENOENT && fd != -ECONNREFUSED)
            return fail(err, fd, "cannot reach box %s: %m", box->name);
        usleep(RETRY_MICROSECONDS);
    }
    return fail(err, -ESRCH, "box %s is not running; `cordon run --name %s` starts it again",
                box->name, box->name);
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

int control_receive(int socket, json_t **message, struct error *err)
{
    uint8_t header[4];
    if (fd_read_exactly(socket, header, sizeof header) < 0)
        return fail(err, -EPIPE, "the box has stopped");
    struct reader reader = reader_of(header, sizeof header);
    size_t len = reader_u32(&reader);
    AUTO_FREE char *text = len <= CONTROL_MESSAGE_MAX ? malloc(len + 1) : NULL;
    if (!text)
        return fail_memory(err);
    if (fd_read_exactly(socket, text, len) < 0)
        return fail(err, -EPIPE, "the box has stopped");
    AUTO_JSON *parsed = json_loadb(text, len, 0, NULL);
    if (!json_is_object(parsed))
        return fail(err, -EBADMSG, "the monitor's reply cannot be read");
    const char *why = json_text_at(parsed, "error");
    if (why)
        return fail(err, (int)json_int_at(parsed, "code"), "%s", why);
    if (message)
        *message = take_ptr(&parsed);
    return 0;
}

/* Gives the connection, still open. */
static int exchange(const struct box *box, json_t *request, json_t **reply, struct error *err)
{
    AUTO_JSON *owned = request;
    AUTO_CLOSE int fd = control_connect(box, err);
    TRY(fd);
    TRY(control_send(fd, owned, NULL, 0, err));
    TRY(control_receive(fd, reply, err));
    return take_fd(&fd);
}

int control_call(const struct box *box, json_t *request, json_t **reply, struct error *err)
{
    AUTO_CLOSE int fd = exchange(box, request, reply, err);
    return fd < 0 ? fd : 0;
}

int control_pause(const struct box *box, struct error *err)
{
    return exchange(box, json_pack("{s:s}", "op", "pause"), NULL, err);
}

int control_stop(const struct box *box, unsigned grace_ms, struct error *err)
{
    int result = control_call(
        box, json_pack("{s:s, s:I}", "op", "stop", "grace_ms", (json_int_t)grace_ms), NULL, err);
    if (result < 0 && result != -ESRCH && result != -EPIPE)
        return result;
    control_await_stop(box);
    return 0;
}

int control_stop_at(const struct box *box, time_t when, struct error *err)
{
    return control_call(box, json_pack("{s:s, s:I}", "op", "stop_at", "time", (json_int_t)when),
                        NULL, err);
}

void control_await_stop(const struct box *box)
{
    while (box_is_running(box))
        usleep(RETRY_MICROSECONDS);
}
