/* One OAuth refresh request, with libcurl. */
#pragma once

#include "confined/login/route.h"
#include "lib/base/json.h"

#define REQUEST_TIME_LIMIT_S 30
#define REPLY_MAX (64 * KIB)

/* Does the set-up that needs files. Call it before the process is confined. */
int request_prepare(struct error *err);
/* Takes SOCKET, from resolver_connect. No error quotes the reply, which may hold a token. */
int request_tokens(const struct login_provider *provider, const struct route *route, int socket,
                   const char *refresh, json_t **reply, struct error *err);
