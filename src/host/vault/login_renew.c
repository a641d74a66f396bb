/* Running cordon-login, which renews a login in the vault. */
#include "host/vault/login.h"
#include "lib/base/child.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "lib/policy/host.h"
#include "lib/policy/policy.h"

#define TOKEN_PORT 443

/* The route goes in a memory file, not in arguments, because a proxy's URL may hold a password. */
static int route_file(const char *host, const struct network_policy *network)
{
    /* As in the broker: a name in `hosts` bypasses the proxy, and `hosts` may map the proxy too. */
    const char *proxy = network_mapping(network, host) ? NULL : network->proxy;
    struct authority next = { .port = TOKEN_PORT };
    TRY(proxy ? proxy_authority(proxy, &next, NULL) : text_copy(next.host, sizeof next.host, host));
    const struct endpoint *mapping = network_mapping(network, next.host);
    AUTO_BUF struct buf route = { 0 };
    buf_put_string(&route, mapping ? mapping->host : next.host);
    buf_put_u16(&route, mapping && mapping->port ? mapping->port : next.port);
    buf_put_string(&route, proxy);
    buf_put_u16(&route, next.port);
    TRY(buf_put_strlist(&route, &network->ca));
    return fd_from_bytes(route.data, route.len);
}

int login_renew(const struct state *state, const struct login_provider *provider,
                const struct network_policy *network, struct error *err)
{
    AUTO_CLOSE int route = route_file(provider->host, network);
    if (route < 0)
        return fail(err, route, "cannot start " LOGIN_PROGRAM ": %m");
    AUTO_STRLIST struct strlist environment = { 0 };
    strlist_addf(&environment, "HOME=%s", state->home);
    if (strlist_addf(&environment, "CORDON_HOME=%s", state->path) < 0)
        return fail_memory(err);
    /* cordon-login outlives the monitor and enforces its own time limits: killing it between the
     * server's answer and the write to the vault would lose the login. */
    const struct spawn how = {
        .argv = (char *[]){ LOGIN_PROGRAM, (char *)provider->profile, NULL },
        .envp = environment.items,
        .fds = &route,
        .fd_count = 1,
        .own_session = true,
        .outlives_parent = true,
    };
    AUTO_BUF struct buf reason = { .limit = sizeof err->text };
    int code = child_run(&how, &reason, 0, err);
    if (code > 0 && reason.len > 0)
        return fail(err, -EIO, "%s", reason.data);
    if (code > 0)
        return fail(err, -EIO, LOGIN_PROGRAM " ended with %d and no answer", code);
    return code < 0 ? -EIO : 0;
}
