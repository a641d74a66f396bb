/* Nomad's `alloc exec`: a WebSocket whose JSON messages carry a program's streams in Base64.
 * Debian 12's libcurl has no WebSockets, so it only connects, and Cordon does the rest. */
#include "lib/base/text.h"
#include "lib/http/websocket.h"
#include "services/fleet/nomad_api.h"
#include "services/fleet/nomad_frames.h"

#include <poll.h>
#include <sodium.h>
#include <sys/param.h>

#define PIECE (45 * KIB) /* in Base64, it fits a frame with a 16-bit length */

struct exec {
    struct transport transport;
    CURL *curl;
    char fault[CURL_ERROR_SIZE];
    struct frames in;
};

static void exec_close(struct transport *transport)
{
    struct exec *exec = (struct exec *)transport;
    curl_easy_cleanup(exec->curl);
    frames_free(&exec->in);
    free(exec);
}

static int broken(const struct exec *exec, struct error *err)
{
    const char *why = exec->in.errors.len ? buf_text(&exec->in.errors) : "the connection ended";
    return fail(err, -EPIPE, "%.*s", (int)strcspn(why, "\n"), why);
}

static int await(const struct exec *exec, short event, struct error *err)
{
    struct pollfd socket = { .fd = -1, .events = event };
    curl_easy_getinfo(exec->curl, CURLINFO_ACTIVESOCKET, &socket.fd);
    if (poll(&socket, 1, NOMAD_TIMEOUT_SECONDS * 1000) == 0)
        return fail(err, -ETIMEDOUT, "it was silent for %d seconds", NOMAD_TIMEOUT_SECONDS);
    return 0;
}

static int send_all(struct exec *exec, const struct buf *bytes, struct error *err)
{
    if (bytes->failed)
        return fail_memory(err);
    for (size_t done = 0, sent = 0; done < bytes->len; done += sent, sent = 0) {
        CURLcode code = curl_easy_send(exec->curl, bytes->data + done, bytes->len - done, &sent);
        if (code != CURLE_OK)
            TRY(code == CURLE_AGAIN ? await(exec, POLLOUT, err) : broken(exec, err));
    }
    return 0;
}

static int receive_more(struct exec *exec, struct error *err)
{
    char *room = buf_reserve(&exec->in.arrived, PIECE);
    if (!room)
        return fail(err, -EMSGSIZE, "Nomad sent a frame that is too large");
    size_t got = 0;
    CURLcode code;
    while ((code = curl_easy_recv(exec->curl, room, PIECE, &got)) == CURLE_AGAIN)
        TRY(await(exec, POLLIN, err));
    buf_commit(&exec->in.arrived, got);
    return code == CURLE_OK && got > 0 ? 0 : broken(exec, err);
}

static int send_piece(struct exec *exec, const uint8_t *bytes, size_t len, struct error *err)
{
    char encoded[sodium_base64_ENCODED_LEN(PIECE, BASE64)];
    AUTO_BUF struct buf text = { 0 };
    AUTO_BUF struct buf frame = { 0 };
    if (buf_printf(&text, "{\"stdin\":{\"data\":\"%s\"}}",
                   sodium_bin2base64(encoded, sizeof encoded, bytes, len, BASE64)) < 0)
        return fail_memory(err);
    uint8_t mask[4];
    randombytes_buf(mask, sizeof mask);
    websocket_put_frame(&frame, WEBSOCKET_FINAL | WEBSOCKET_TEXT, mask, text.data, text.len);
    return send_all(exec, &frame, err);
}

static int exec_send(struct transport *transport, const void *bytes, size_t len, struct error *err)
{
    for (size_t done = 0; done < len; done += PIECE)
        TRY(send_piece((struct exec *)transport, (const uint8_t *)bytes + done,
                       MIN(PIECE, len - done), err));
    return 0;
}

static int exec_receive(struct transport *transport, struct buf *out, struct error *err)
{
    struct exec *exec = (struct exec *)transport;
    int result;
    while ((result = frames_take(&exec->in, out)) == 0)
        TRY(receive_more(exec, err));
    return result < 0 ? broken(exec, err) : 0;
}

static int write_upgrade(const struct cluster *cluster, const char *handle, const json_t *command,
                         struct buf *head)
{
    uint8_t nonce[16];
    char key[sodium_base64_ENCODED_LEN(sizeof nonce, BASE64)];
    randombytes_buf(nonce, sizeof nonce);
    AUTO_FREE char *arguments = json_dumps(command, JSON_COMPACT);
    char *escaped = arguments ? curl_easy_escape(NULL, arguments, 0) : NULL;
    TRY(escaped ? 0 : -ENOMEM);
    const char *authority = strstr(cluster->address, "//") + 2;
    const char *prefix = strchrnul(authority, '/'), *password_end = strrchr(authority, '@');
    const char *host = password_end && password_end < prefix ? password_end + 1 : authority;
    buf_printf(head,
               "GET %s/v1/client/allocation/%s/exec?%s&task=" NOMAD_TASK "&tty=false&command=%s "
               "HTTP/1.1\r\nHost: %.*s\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
               "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\n",
               prefix, handle, cluster->scope, escaped, (int)(prefix - host), host,
               sodium_bin2base64(key, sizeof key, nonce, sizeof nonce, BASE64));
    curl_free(escaped);
    if (cluster->token_header)
        buf_printf(head, "%s\r\n", cluster->token_header);
    return buf_add_text(head, "\r\n");
}

static int await_upgrade(struct exec *exec, struct error *err)
{
    const char *end;
    while (!(end = strstr(buf_text(&exec->in.arrived), "\r\n\r\n")))
        TRY(receive_more(exec, err));
    const char *head = exec->in.arrived.data;
    if (!text_after(head, "HTTP/1.1 101"))
        return fail(err, -EACCES, "Nomad refuses an exec: %.*s: %.200s", (int)strcspn(head, "\r"),
                    head, end + 4);
    buf_consume(&exec->in.arrived, (size_t)(end + 4 - head));
    return 0;
}

int cluster_connect(struct cluster *cluster, const struct cluster_job *job,
                    const struct placement *beside, struct transport **transport, struct error *err)
{
    struct exec *exec = calloc(1, sizeof *exec);
    if (!exec)
        return fail_memory(err);
    exec->transport = (struct transport){ exec_send, exec_receive, exec_close };
    exec->in = (struct frames)FRAMES_INIT;
    AUTO(transport_close) struct transport *made = &exec->transport;
    AUTO_JSON *command = json_pack("[s, s, s, s]", job->program, "serve", job->batch, beside->node);
    AUTO_BUF struct buf head = { 0 };
    exec->curl = nomad_handle(cluster, exec->fault);
    if (!exec->curl || curl_easy_setopt(exec->curl, CURLOPT_CONNECT_ONLY, 1L) ||
        write_upgrade(cluster, beside->handle, command, &head) < 0)
        return fail_memory(err);
    if (curl_easy_perform(exec->curl) != CURLE_OK)
        return nomad_unreachable(cluster, exec->fault, err);
    TRY(send_all(exec, &head, err));
    TRY(await_upgrade(exec, err));
    *transport = take_ptr(&made);
    return 0;
}
