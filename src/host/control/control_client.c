/* The client's side of the control socket. */
#include "host/control/control.h"

#include <sys/socket.h>

#define RETRY_MICROSECONDS 5000

int control_try_connect(const struct box *box)
{
    struct sockaddr_un address = control_address(box);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return last_errno();
    return take_fd(&fd);
}

static int control_connect(const struct box *box, struct error *err)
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

int control_open(const struct box *box, json_t *request, const int *fds, size_t fd_count,
                 struct error *err)
{
    AUTO_JSON *owned = request;
    AUTO_CLOSE int fd = control_connect(box, err);
    TRY(fd);
    TRY(control_send(fd, owned, fds, fd_count, err));
    return take_fd(&fd);
}

int control_call(const struct box *box, json_t *request, json_t **reply, struct error *err)
{
    AUTO_CLOSE int fd = control_open(box, request, NULL, 0, err);
    return fd < 0 ? fd : control_receive(fd, reply, err);
}

void control_limit_silence(int socket)
{
    const struct timeval limit = { SILENCE_SECONDS };
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
}

int control_pause(const struct box *box, struct error *err)
{
    AUTO_CLOSE int fd = control_open(box, json_pack("{s:s}", "op", "pause"), NULL, 0, err);
    TRY(fd);
    TRY(control_receive(fd, NULL, err));
    return take_fd(&fd);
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
