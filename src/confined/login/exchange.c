#include "confined/login/exchange.h"

#include "host/state/box.h"
#include "host/vault/vault.h"
#include "lib/base/fd.h"
#include "lib/base/json.h"
#include "lib/confine/self.h"

#include <curl/curl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <time.h>

#define REQUEST_TIME_LIMIT_S 30
#define REPLY_MAX (64 * KIB)
/* The child's answer has four fields: an error message or "", the two tokens, and the lifetime. */
#define ANSWER_MAX (REPLY_MAX + 2 * KIB)

struct request {
    CURL *curl;
    struct curl_slist *headers;
    struct curl_slist *addresses;
    struct buf body;
    struct buf reply;
    int socket;
    char fault[CURL_ERROR_SIZE];
};

static void request_free(struct request *request)
{
    curl_easy_cleanup(request->curl);
    curl_slist_free_all(request->headers);
    curl_slist_free_all(request->addresses);
    buf_free(&request->body);
    buf_free(&request->reply);
    close_fd(&request->socket);
}

static curl_socket_t give_socket(void *socket, curlsocktype purpose, struct curl_sockaddr *address)
{
    return take_fd(socket);
}

static int is_connected(void *unused, curl_socket_t socket, curlsocktype purpose)
{
    return CURL_SOCKOPT_ALREADY_CONNECTED;
}

static size_t keep_reply(char *bytes, size_t size, size_t count, void *reply)
{
    return buf_add(reply, bytes, count) < 0 ? 0 : count;
}

/* libcurl must resolve nothing, so it gets a dummy address for every name. It never dials that
 * address, because give_socket hands it a socket that is already connected. */
static bool set_route(struct request *request, const struct route *route)
{
    char address[32];
    snprintf(address, sizeof address, "*:%u:127.0.0.1", route->named_port);
    request->addresses = curl_slist_append(NULL, address);
    CURL *curl = request->curl;
    struct curl_blob roots = { route->roots.data, route->roots.len, CURL_BLOB_NOCOPY };
    return request->addresses && !curl_easy_setopt(curl, CURLOPT_RESOLVE, request->addresses) &&
           !curl_easy_setopt(curl, CURLOPT_PROXY, route->proxy) &&
           !curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, give_socket) &&
           !curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, &request->socket) &&
           !curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, is_connected) &&
           !curl_easy_setopt(curl, CURLOPT_CAINFO, NULL) &&
           !curl_easy_setopt(curl, CURLOPT_CAPATH, NULL) &&
           !curl_easy_setopt(curl, CURLOPT_CAINFO_BLOB, &roots);
}

static bool set_message(struct request *request, const struct login_provider *provider,
                        const char *refresh)
{
    char url[256];
    snprintf(url, sizeof url, "https://%s%s", provider->host, provider->path);
    AUTO_JSON *body = json_pack("{s:s, s:s, s:s}", "grant_type", "refresh_token", "refresh_token",
                                refresh, "client_id", provider->client_id);
    request->headers = curl_slist_append(NULL, "Content-Type: application/json");
    CURL *curl = request->curl;
    return body && json_append_to(&request->body, body) == 0 && request->headers &&
           !curl_easy_setopt(curl, CURLOPT_URL, url) &&
           !curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
           !curl_easy_setopt(curl, CURLOPT_USERAGENT, "cordon/" CORDON_VERSION) &&
           !curl_easy_setopt(curl, CURLOPT_HTTPHEADER, request->headers) &&
           !curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body.data) &&
           !curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_reply) &&
           !curl_easy_setopt(curl, CURLOPT_WRITEDATA, &request->reply) &&
           !curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, request->fault) &&
           !curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L) &&
           !curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)REQUEST_TIME_LIMIT_S);
}

/* Takes SOCKET. No error quotes the reply, which may hold a token. */
static int request_tokens(const struct login_provider *provider, const struct route *route,
                          int socket, const char *refresh, json_t **reply, struct error *err)
{
    AUTO(request_free)
    struct request request = { .curl = curl_easy_init(),
                               .reply.limit = REPLY_MAX,
                               .socket = socket };
    if (!request.curl || !set_route(&request, route) || !set_message(&request, provider, refresh))
        return fail(err, -EIO, "cannot set libcurl up");
    CURLcode code = curl_easy_perform(request.curl);
    if (code != CURLE_OK)
        return fail(err, -EIO, "cannot talk to %s: %s", provider->host,
                    request.fault[0] ? request.fault : curl_easy_strerror(code));
    long status = 0;
    curl_easy_getinfo(request.curl, CURLINFO_RESPONSE_CODE, &status);
    if (status == 400 || status == 401)
        return fail(
            err, -EACCES,
            "%s no longer accepts it (status %ld); run `%s`, then `cordon secret import %s`",
            provider->host, status, provider->sign_in, provider->profile);
    if (status != 200)
        return fail(err, -EIO, "%s answered with status %ld; try again later", provider->host,
                    status);
    *reply = json_loadb(buf_text(&request.reply), request.reply.len, 0, NULL);
    return *reply ? 0 : fail(err, -EBADMSG, "the answer of %s is not JSON", provider->host);
}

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
    /* These may read files, so they come before the process is confined. */
    tzset();
    json_object_seed(0);
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return fail(err, -EIO, "cannot start libcurl");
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
