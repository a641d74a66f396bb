#include "confined/login/exchange.h"

#include "confined/login/request.h"
#include "host/state/box.h"
#include "host/vault/vault.h"
#include "lib/base/fd.h"
#include "lib/confine/self.h"

#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <time.h>

/* The child's answer has four fields: an error message or "", the two tokens, and the lifetime. */
#define ANSWER_MAX (REPLY_MAX + 2 * KIB)

void tokens_free(struct tokens *tokens)
{
    locked_free(&tokens->message);
}

static uint32_t lifetime_of(const json_t *reply)
{
    const char *access = json_text_at(reply, "access_token");
    double seconds = json_number_value(json_object_get(reply, "expires_in"));
    if (seconds < 1 && access)
        seconds = (double)token_expiry(access) - (double)time(NULL);
    return seconds < 1 ? 0 : (uint32_t)MIN(seconds, UINT32_MAX);
}

static int serve(int channel, const struct login_provider *provider, const struct route *route,
                 json_t **reply, struct error *err)
{
    TRY(request_prepare(err));
    TRY(confine_self(&(struct confinement){ .uid = box_choose_uid(), .filter = &filter_login },
                     err));
    char start;
    int fds[FDS_PER_MESSAGE];
    size_t fd_count = 0;
    AUTO_LOCKED struct buf refresh = { 0 };
    TRY(locked_alloc(&refresh, SECRET_MAX, err));
    if (fd_receive_with(channel, &start, 1, fds, &fd_count) != 1 || fd_count != 1 ||
        fd_read_all(channel, &refresh) < 0)
        return fail(err, -EPIPE, "no token came");
    return request_tokens(provider, route, fds[0], refresh.data, reply, err);
}

static int answer(int channel, const struct login_provider *provider, const struct route *route)
{
    AUTO_JSON *reply = NULL;
    AUTO_BUF struct buf message = { .limit = ANSWER_MAX };
    struct error err;
    buf_put_string(&message, serve(channel, provider, route, &reply, &err) < 0 ? err.text : "");
    buf_put_string(&message, json_text_at(reply, "access_token"));
    buf_put_string(&message, json_text_at(reply, "refresh_token"));
    TRY(buf_put_u32(&message, lifetime_of(reply)));
    return fd_write_all(channel, message.data, message.len);
}

int exchange_fork(const struct login_provider *provider, const struct route *route,
                  struct subprocess *exchange, struct error *err)
{
    TRY(subprocess_fork(exchange, err));
    if (exchange->pid == 0)
        _exit(answer(exchange->channel, provider, route) < 0);
    return 0;
}

int exchange_run(int channel, int socket, const char *refresh, struct tokens *tokens,
                 struct error *err)
{
    TRY(locked_alloc(&tokens->message, ANSWER_MAX, err));
    /* If the child has failed already, these writes fail too, and its answer says why. */
    if (fd_send_with(channel, "", 1, &socket, 1) == 1 &&
        fd_write_all(channel, refresh, strlen(refresh)) < 0)
        shutdown(socket, SHUT_RDWR);
    shutdown(channel, SHUT_WR);
    fd_read_all(channel, &tokens->message);
    struct reader reader = reader_of(tokens->message.data, tokens->message.len);
    const char *failure = reader_string(&reader, sizeof err->text);
    tokens->access = reader_string(&reader, REPLY_MAX);
    tokens->refresh = reader_string(&reader, REPLY_MAX);
    tokens->lifetime = reader_u32(&reader);
    if (reader_finish(&reader) < 0)
        return fail(err, -EBADMSG, "the confined half of " LOGIN_PROGRAM " gave no answer");
    return failure[0] ? fail(err, -EIO, "%s", failure) : 0;
}
