#include "box/request_client.h"

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/link/control.h"

#include <sys/socket.h>
#include <sys/un.h>

void asking_close(struct asking *asking)
{
    close_fd(&asking->fd);
    buf_free(&asking->received);
}

/* The box has the user's home and workspace at their own paths, so a path means the same outside.
 */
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
    /* A reason that runs on is cut, not refused: it is only there to be read. */
    char why[REQUEST_TEXT_MAX + 1];
    snprintf(why, sizeof why, "%s", request->why ? request->why : "");
    if (!request->subject[0])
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

/* A byte at a time, so as to take nothing of the reply that follows. */
static int receive(struct asking *asking, struct error *err)
{
    struct buf *received = &asking->received;
    buf_reset(received);
    int size = 0;
    while (size == 0) {
        char byte;
        if (fd_read_exactly(asking->fd, &byte, 1) < 0 || buf_add(received, &byte, 1) < 0)
            return fail(err, -EPIPE, "no answer came from the box's monitor");
        size = reply_parse(received->data, received->len, &asking->reply);
    }
    if (size < 0)
        return fail(err, size, "the monitor's reply cannot be read");
    return asking->reply.state == REPLY_INVALID ? fail(err, -EINVAL, "%s", asking->reply.text) : 0;
}

int asking_begin(struct asking *asking, const struct request *request, struct error *err)
{
    static const struct sockaddr_un address = { AF_UNIX, BOX_REQUEST_SOCKET };
    AUTO_BUF struct buf message = { 0 };
    TRY(encode(request, &message, err));
    asking->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (asking->fd < 0 ||
        connect(asking->fd, (const struct sockaddr *)&address, sizeof address) < 0)
        return fail(err, -errno, "cannot reach the box's monitor at " BOX_REQUEST_SOCKET ": %m");
    /* A monitor that is too busy to listen has still replied, so the reply tells what happened. */
    send(asking->fd, message.data, message.len, MSG_NOSIGNAL);
    return receive(asking, err);
}

int asking_finish(struct asking *asking, const struct request *request, struct error *err)
{
    return request->wait && asking->reply.state == REPLY_HELD ? receive(asking, err) : 0;
}

json_t *asking_describe(const struct asking *asking)
{
    const struct reply *reply = &asking->reply;
    const char *state = reply->state == REPLY_HELD       ? "held"
                        : reply->state == REPLY_APPROVED ? "approved"
                                                         : "refused";
    return json_pack("{s:s?, s:s, s:o, s:s*}", "id", reply->id[0] ? reply->id : NULL, "state",
                     state, "message", json_lossy(reply->text), "placeholder",
                     reply->placeholder[0] ? reply->placeholder : NULL);
}
