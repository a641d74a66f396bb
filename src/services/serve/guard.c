#include "services/serve/guard.h"

#include "lib/base/text.h"
#include "lib/policy/host.h"
#include "services/serve/routes.h"

#include <strings.h>

/* Any web page can make a browser call this port, also under the page's own host name (DNS
 * rebinding). The port in Host is not compared, so that a forwarded port works. */
static int check_site(const struct exchange *exchange, struct error *err)
{
    const char *host = exchange_header(exchange, "Host");
    struct authority authority;
    if (!host || authority_parse(host, strlen(host), &authority, err) < 0 ||
        !strlist_has(&exchange->server->names, authority.host))
        return fail(err, -EPERM,
                    "the Host header does not name this server; `cordon serve --host NAME` adds a "
                    "name");
    const char *origin = exchange_header(exchange, "Origin");
    const char *site =
        origin ? text_after(origin, exchange->server->has_tls ? "https://" : "http://") : host;
    if (!site || strcasecmp(site, host) != 0)
        return fail(err, -EPERM, "requests from another origin are refused");
    return 0;
}

static bool path_matches(const char *pattern, const char *path, char *id, size_t size)
{
    size_t before = strcspn(pattern, "{");
    if (!pattern[before])
        return text_equal(pattern, path);
    if (strncmp(pattern, path, before) != 0)
        return false;
    size_t len = strcspn(path + before, "/");
    if (len == 0 || len >= size || !text_equal(strchr(pattern, '}') + 1, path + before + len))
        return false;
    snprintf(id, size, "%.*s", (int)len, path + before);
    return true;
}

/* Gives a route for the path even if none takes the method, so that its token is still checked. */
static const struct route *find_route(struct exchange *exchange, const char *method)
{
    const struct route *other_method = NULL;
    for (const struct route *route = routes; route->method; route++) {
        if (!path_matches(route->path, exchange->path, exchange->id, sizeof exchange->id))
            continue;
        if (text_equal(route->method, method))
            return route;
        other_method = route;
    }
    return other_method;
}

static enum role role_of(const struct exchange *exchange)
{
    const char *authorization = exchange_header(exchange, "Authorization");
    const char *bearer =
        authorization && strncasecmp(authorization, "Bearer ", 7) == 0 ? authorization + 7 : NULL;
    const char *box = exchange_header(exchange, "E2b-Sandbox-Id");
    if (token_matches(&exchange->tokens.approver, bearer))
        return ROLE_APPROVER;
    if (token_matches(&exchange->tokens.client, bearer) ||
        token_matches(&exchange->tokens.client, exchange_header(exchange, "X-API-Key")))
        return ROLE_CLIENT;
    if (exchange->dialect < DIALECT_ENVD || !box)
        return ROLE_ANYONE;
    const struct token own = token_for_box(&exchange->tokens, box);
    return token_matches(&own, exchange_header(exchange, "X-Access-Token")) ? ROLE_CLIENT
                                                                            : ROLE_ANYONE;
}

/* The file is read each time, so that a rotated token stops working at once. */
static int check_token(struct exchange *exchange, enum role needed, struct error *err)
{
    if (needed == ROLE_ANYONE)
        return 0;
    if (tokens_read(&exchange->config->state, &exchange->tokens, err) < 0)
        return fail(err, -EIO, "the server cannot read its tokens; `cordon token` says why");
    exchange->role = role_of(exchange);
    if (exchange->role == ROLE_ANYONE)
        return fail(err, -ENOKEY,
                    "the token is missing or wrong; send what `cordon token` prints as "
                    "'Authorization: Bearer TOKEN'");
    if (exchange->role < needed)
        return fail(err, -EPERM, "this needs the token from `cordon token --approver`");
    return 0;
}

/* The SDK looks for the words "was not found". */
static int find_sandbox(struct exchange *exchange, struct error *err)
{
    bool inside = exchange->dialect >= DIALECT_ENVD;
    const char *id = inside ? exchange_header(exchange, "E2b-Sandbox-Id") : exchange->id;
    if (!id)
        return fail(err, -EINVAL, "the header E2b-Sandbox-Id is missing");
    int result = served_find(exchange->config, id, false, &exchange->served, err);
    if (result < 0 && result != -ENOENT)
        return result;
    if (result < 0 || !json_object_get(exchange->served.record, "template") ||
        !box_is_running(&exchange->served.box))
        return fail(err, inside ? -EHOSTDOWN : -ENOENT, "The sandbox was not found");
    return 0;
}

static int find_box(struct exchange *exchange, struct error *err)
{
    const struct route *route = exchange->route;
    if (route->dialect < DIALECT_ENVD && !strstr(route->path, "{box}"))
        return 0;
    if (route->dialect != DIALECT_CORDON)
        return find_sandbox(exchange, err);
    return served_find(exchange->config, exchange->id,
                       exchange->role == ROLE_APPROVER && route->flags & ANY_BOX, &exchange->served,
                       err);
}

static enum dialect guess_dialect(const struct exchange *exchange)
{
    if (exchange_header(exchange, "E2b-Sandbox-Id"))
        return exchange_header(exchange, "Connect-Protocol-Version") ? DIALECT_CONNECT
                                                                     : DIALECT_ENVD;
    return exchange_header(exchange, "X-API-Key") && !text_after(exchange->path, "/v1/")
               ? DIALECT_E2B
               : DIALECT_CORDON;
}

static enum MHD_Result find_nul(void *found, enum MHD_ValueKind kind, const char *key,
                                size_t key_len, const char *value, size_t len)
{
    *(bool *)found |= strlen(key) != key_len || (value && strlen(value) != len);
    return MHD_YES;
}

int guard_admit(struct exchange *exchange, const char *method, struct error *err)
{
    /* For HEAD, libmicrohttpd itself leaves the body out. */
    method = text_equal(method, "HEAD") ? "GET" : method;
    const struct route *route = exchange->route = find_route(exchange, method);
    exchange->dialect = route ? route->dialect : guess_dialect(exchange);
    TRY(check_site(exchange, err));
    bool is_approval = text_after(exchange->path, "/v1/approvals");
    TRY(check_token(exchange,
                    route         ? route->role
                    : is_approval ? ROLE_APPROVER
                                  : ROLE_CLIENT,
                    err));
    if (exchange->dialect != DIALECT_CORDON && !(route && text_equal(route->method, method)))
        return fail(err, -ENOTSUP,
                    "Cordon does not support E2B's %.10s %.200s; docs/reference/serve.md lists "
                    "what it does",
                    method, exchange->path);
    if (!route)
        return fail(err, -ENOENT, "there is no such route; /openapi.json lists them");
    if (!text_equal(route->method, method))
        return fail(err, -EBADRQC, "this route does not take %.10s; /openapi.json says what does",
                    method);
    bool has_nul = false;
    MHD_get_connection_values_n(exchange->connection, MHD_GET_ARGUMENT_KIND, find_nul, &has_nul);
    return has_nul ? fail(err, -EINVAL, "the query holds a NUL") : find_box(exchange, err);
}
