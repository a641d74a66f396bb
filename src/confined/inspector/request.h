/* Turns one request into facts. */
#pragma once

#include "lib/http/head.h"
#include "lib/policy/facts.h"

/* BODY has no framing. If HEAD opened a WebSocket, it is one text message. FACTS starts as { 0 },
 * and is to be freed whatever the result. A request that cannot be read, even for lack of memory,
 * gives 0 and a fault in FACTS. -ENOMEM means that not even the fault could be stored: FACTS must
 * not be sent. */
int request_inspect(enum protocol protocol, const char *host, const struct http_head *head,
                    const char *body, size_t len, struct facts *facts)
    __attribute__((warn_unused_result));
