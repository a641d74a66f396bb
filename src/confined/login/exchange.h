/* The half of cordon-login that speaks TLS and HTTP. It is confined, with no network and no file,
 * and is handed one connected socket and one refresh token. */
#pragma once

#include "confined/login/route.h"

/* What a token endpoint gave. A token is "" if there was none. */
struct tokens {
    struct buf message; /* locked; the next two point into it */
    const char *access;
    const char *refresh;
    uint32_t lifetime; /* of the access token, in seconds; 0 if it is not known */
};

void tokens_free(struct tokens *tokens);

/* Forks that half, and gives the channel to it; closing the channel ends it. Call this before the
 * vault is opened, so that it inherits no key. */
int exchange_start(const struct login_provider *provider, const struct route *route,
                   struct error *err);
/* Spends REFRESH over SOCKET. A channel serves once. */
int exchange_run(int channel, int socket, const char *refresh, struct tokens *tokens,
                 struct error *err);
