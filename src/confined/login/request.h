/* One OAuth refresh request, with libcurl. */
#pragma once

#include "confined/login/route.h"
#include "lib/base/json.h"

#define REQUEST_TIME_LIMIT_S 30
#define REPLY_MAX (64 * KIB)

/* Does all that needs a file, so that the process can then be confined. */
int request_prepare(struct error *err);
/* SOCKET is what route_connect gave. No sentence quotes the reply. */
int request_tokens(const struct login_provider *provider, const struct route *route, int socket,
                   const char *refresh, json_t **reply, struct error *err);
