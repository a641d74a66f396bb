#include "box/request_client.h"

#include "box/system/system.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/link/control.h"

#include <sys/socket.h>

void request_client_close(struct request_client *client)
{
    close_fd(&client->fd);
    buf_free(&client->received);
}

/* The home and the workspace have the same paths in the box as on the host. */
static char *absolute_path(const char *path)
{
    const char *home = getenv("HOME"), *in_home = text_after(path, "~");
    if (home && in_home && (!in_home[0] || in_home[0] == '/'))
        return text_format("%s%s", home, in_home);
    AUTO_FREE char *folder = path[0] == '/' ? strdup("/") : getcwd(NULL, 0);
    return folder ? path_join(folder, path) : NULL;
}

static int encode(const struct request *request, struct buf *message, struct error *err)
{
    /* A long reason is cut, not refused, because it is only shown to a person. */
    char why[REQUEST_TEXT_MAX + 1];
    snprintf(why, sizeof why, "%s", request->why ? request->why : "");
    if (!request->subject[0] && request->kind != REQUEST_SUDO)
        return fail(err, -EINVAL, "say what the request is for");
    AUTO_FREE char *subject =
        request->kind == REQUEST_READ ? absolute_path(request->subject) : strdup(request->subject);
    if (!subject)
        return fail(err, -errno, "cannot make the request: %m");
    if (strlen(subject) > REQUEST_TEXT_MAX ||
        (request->host && strlen(request->host) > REQUEST_TEXT_MAX))
        return fail(err, -EINVAL, "what is asked for is longer than %d bytes", REQUEST_TEXT_MAX);
    const struct request sent = { request->kind, request->wait, subject, request->host, why };
    return request_encode(&sent, message) < 0 ? fail_memory(err) : 0;
}

/* Reads one byte at a time, so that the next reply stays in the socket. */
static int receive(struct request_client *client, struct error *err)
{
    struct buf *received = &client->received;
    buf_reset(received);
    int size = 0;
    while (size == 0) {
        char byte;
        if (fd_read_exactly(client->fd, &byte, 1) < 0 || buf_add(received, &byte, 1) < 0)
            return fail(err, -EPIPE, "no answer came from the box's monitor");
        size = reply_parse(received->data, received->len, &client->reply);
    }
    if (size < 0)
        return fail(err, size, "the monitor's reply cannot be read");
    return client->reply.state == REPLY_INVALID ? fail(err, -EINVAL, "%s", client->reply.text) : 0;
}

int request_send(struct request_client *client, const struct request *request, struct error *err)
{
    AUTO_BUF struct buf message = { 0 };
    TRY(encode(request, &message, err));
    if ((client->fd = system_dial(BOX_REQUEST_SOCKET)) < 0)
        return fail(err, client->fd,
                    "cannot reach the box's monitor at " BOX_REQUEST_SOCKET ": %m");
    /* A failed send is ignored: a busy monitor replies without reading, and says why. */
    send(client->fd, message.data, message.len, MSG_NOSIGNAL);
    return receive(client, err);
}

int request_wait(struct request_client *client, const struct request *request, struct error *err)
{
    return request->wait && client->reply.state == REPLY_HELD ? receive(client, err) : 0;
}

json_t *request_reply_json(const struct request_client *client)
{
    const struct reply *reply = &client->reply;
    const char *state = reply->state == REPLY_HELD       ? "held"
                        : reply->state == REPLY_APPROVED ? "approved"
                                                         : "refused";
    return json_pack("{s:s?, s:s, s:o, s:s*}", "id", reply->id[0] ? reply->id : NULL, "state",
                     state, "message", json_lossy(reply->text), "placeholder",
                     reply->placeholder[0] ? reply->placeholder : NULL);
}
