#include "services/fleet/nomad_api.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <unistd.h>

#define DEFAULT_ADDRESS "http://127.0.0.1:4646"
#define REPLY_MAX (512 * MIB)

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

static void add_to_scope(struct buf *scope, const char *key, const char *value)
{
    char *escaped = value ? curl_easy_escape(NULL, value, 0) : NULL;
    if (escaped)
        buf_printf(scope, "&%s=%s", key, escaped);
    else if (value)
        scope->failed = -ENOMEM;
    curl_free(escaped);
}

static int open_at(struct cluster **cluster, const char *address, const char *token,
                   const char *advice, struct error *err)
{
    AUTO(cluster_close) struct cluster *made = calloc(1, sizeof *made);
    if (!made || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return fail_memory(err);
    AUTO_BUF struct buf scope = { 0 };
    add_to_scope(&scope, "namespace", setting("NOMAD_NAMESPACE") ?: "default");
    add_to_scope(&scope, "region", setting("NOMAD_REGION"));
    made->scope = scope.failed ? NULL : strdup(buf_text(&scope) + 1);
    made->address = strndup(address, strlen(address) - text_ends_with(address, "/"));
    made->token_header = token ? text_format("X-Nomad-Token: %s", token) : NULL;
    made->curl = made->address ? nomad_handle(made, NULL) : NULL;
    if (!made->curl || !made->scope || (token && !made->token_header))
        return fail_memory(err);
    made->advice = advice;
    *cluster = take_ptr(&made);
    return 0;
}

int cluster_open(struct cluster **cluster, struct error *err)
{
    const char *address = setting("NOMAD_ADDR") ?: DEFAULT_ADDRESS, *token = setting("NOMAD_TOKEN");
    if (!text_after(address, "http://") && !text_after(address, "https://"))
        return fail(err, -EINVAL,
                    "NOMAD_ADDR is a URL such as https://nomad.example:4646, not '%s'", address);
    if (token && strpbrk(token, "\r\n"))
        return fail(err, -EINVAL, "NOMAD_TOKEN holds a line break; take it out");
    return open_at(cluster, address, token, "; check NOMAD_TOKEN and its policy", err);
}

/* The socket needs no certificate, but Nomad leaves it out where its path would be too long. */
int nomad_open_in_task(struct cluster **cluster, struct error *err)
{
    const char *secrets = setting("NOMAD_SECRETS_DIR"), *agent = setting(AGENT_VARIABLE);
    if (!secrets || !agent || !setting("NOMAD_ALLOC_ID"))
        return fail(err, -EINVAL, "this is not a task that Nomad started");
    AUTO_FREE char *socket = text_format("%s/api.sock", secrets);
    AUTO_FREE char *token_file = text_format("%s/nomad_token", secrets);
    AUTO_BUF struct buf token = { 0 };
    int result = socket && token_file ? file_read(AT_FDCWD, token_file, &token) : -ENOMEM;
    if (result < 0)
        return fail(err, result, "cannot read the task's workload identity: %m");
    bool has_socket = access(socket, F_OK) == 0;
    TRY(open_at(cluster, has_socket ? "http://localhost" : agent, buf_text(&token),
                "; let the namespace's workloads read and write the variables cordon/*", err));
    if (has_socket && curl_easy_setopt((*cluster)->curl, CURLOPT_UNIX_SOCKET_PATH, socket))
        return fail_memory(err);
    return 0;
}

void cluster_close(struct cluster **cluster)
{
    if (!*cluster)
        return;
    curl_easy_cleanup((*cluster)->curl);
    free((*cluster)->address);
    free((*cluster)->scope);
    free((*cluster)->token_header);
    free(take_ptr(cluster));
}

CURL *nomad_handle(const struct cluster *cluster, char *fault)
{
    static const struct {
        const char *variable;
        CURLoption option;
    } files[] = {
        { "NOMAD_CACERT", CURLOPT_CAINFO },
        { "NOMAD_CAPATH", CURLOPT_CAPATH },
        { "NOMAD_CLIENT_CERT", CURLOPT_SSLCERT },
        { "NOMAD_CLIENT_KEY", CURLOPT_SSLKEY },
    };
    CURL *curl = curl_easy_init();
    bool failed = !curl || curl_easy_setopt(curl, CURLOPT_URL, cluster->address) ||
                  curl_easy_setopt(curl, CURLOPT_PROXY, "") ||
                  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, fault) ||
                  curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) ||
                  curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)NOMAD_TIMEOUT_SECONDS);
    /* A cluster's own CA replaces the system's CAs. */
    if (!failed && (setting("NOMAD_CACERT") || setting("NOMAD_CAPATH")))
        failed = curl_easy_setopt(curl, CURLOPT_CAINFO, NULL) ||
                 curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    for (size_t i = 0; i < COUNT(files) && !failed; i++)
        failed = setting(files[i].variable) &&
                 curl_easy_setopt(curl, files[i].option, setting(files[i].variable));
    if (failed)
        curl_easy_cleanup(take_ptr(&curl));
    return curl;
}

int nomad_unreachable(const struct cluster *cluster, const char *why, struct error *err)
{
    const char *after_password = strrchr(cluster->address, '@');
    return fail(err, -ECONNREFUSED, "cannot reach Nomad at %s: %s; check NOMAD_ADDR",
                after_password ? after_password + 1 : cluster->address, why);
}

static size_t on_body(char *bytes, size_t size, size_t count, void *reply)
{
    return buf_add(reply, bytes, count) < 0 ? 0 : count;
}

static int transfer(struct cluster *cluster, const char *method, const char *url, const char *body,
                    struct buf *reply, struct error *err)
{
    CURL *curl = cluster->curl;
    char fault[CURL_ERROR_SIZE] = "";
    struct curl_slist headers = { .data = cluster->token_header };
    /* Curl sends a request again if a kept connection fails, and a job must be sent only once. */
    if (curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, (long)(body != NULL)) ||
        curl_easy_setopt(curl, CURLOPT_URL, url) ||
        (body ? curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body)
              : curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L)) ||
        curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method) ||
        curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.data ? &headers : NULL) ||
        curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body) ||
        curl_easy_setopt(curl, CURLOPT_WRITEDATA, reply) ||
        curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, fault))
        return fail_memory(err);
    CURLcode code = curl_easy_perform(curl);
    long status = 0;
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    if (code == CURLE_OK)
        return (int)status;
    nomad_unreachable(cluster, fault[0] ? fault : curl_easy_strerror(code), err);
    return code == CURLE_COULDNT_CONNECT ? -ECONNREFUSED : -EINPROGRESS;
}

int nomad_call(struct cluster *cluster, const char *method, const char *path, const json_t *body,
               json_t **reply, struct error *err)
{
    AUTO_FREE char *url = text_format("%s/v1/%s%c%s", cluster->address, path,
                                      strchr(path, '?') ? '&' : '?', cluster->scope);
    AUTO_FREE char *sent = body ? json_dumps(body, JSON_COMPACT) : NULL;
    if (!url || (body && !sent))
        return fail_memory(err);
    AUTO_BUF struct buf text = { .limit = REPLY_MAX };
    int status = transfer(cluster, method, url, sent, &text, err);
    TRY(status);
    if (status != 200 && status != 204)
        return fail(err,
                    status == 404   ? -ENOENT
                    : status == 409 ? -EEXIST
                    : status >= 500 ? -EINPROGRESS
                                    : -EACCES,
                    "Nomad answers %s /v1/%s with %d: %.400s%s", method, path, status,
                    buf_text(&text), status == 403 ? cluster->advice : "");
    if (reply && !(*reply = json_loadb(buf_text(&text), text.len, JSON_ALLOW_NUL, NULL)))
        return fail(err, -EBADMSG, "the answer to /v1/%s is no JSON; is NOMAD_ADDR Nomad's?", path);
    return 0;
}
