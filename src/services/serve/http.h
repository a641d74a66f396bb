/* The HTTP server: its limits, and the life of a request. */
#pragma once

#include "services/serve/exchange.h"

/* Serves on LISTENER from other threads, until the process ends. With TLS, CERTIFICATE and KEY are
 * PEM text that must last as long. */
int http_start(const struct server *server, int listener, const char *certificate, const char *key,
               struct error *err);
/* The replies so far whose status starts with DIGIT, from 1 to 5. */
uint64_t http_replies(unsigned digit);
