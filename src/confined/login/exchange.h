/* The child of cordon-login that exchanges a refresh token for new tokens, over TLS and HTTP. It is
 * confined, with no network and no file, and gets one connected socket and one refresh token. */
#pragma once

#include "confined/login/route.h"
#include "confined/login/subprocess.h"

/* What a token endpoint gave. A token is "" if there was none. */
struct tokens {
    struct buf message; /* locked memory; `access` and `refresh` point into it */
    const char *access;
    const char *refresh;
    uint32_t lifetime; /* of the access token, in seconds; 0 if it is not known */
};

void tokens_free(struct tokens *tokens);

int exchange_fork(const struct login_provider *provider, const struct route *route,
                  struct subprocess *exchange, struct error *err);
/* Has the child on CHANNEL send REFRESH over SOCKET. A child does this only once. */
int exchange_run(int channel, int socket, const char *refresh, struct tokens *tokens,
                 struct error *err);
