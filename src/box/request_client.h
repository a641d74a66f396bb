/* Sends a request from inside the box to the monitor, for `cordon request` and `cordon mcp`. */
#pragma once

#include "lib/base/json.h"
#include "lib/link/request.h"

struct request_client {
    int fd;
    struct buf received;
    struct reply reply; /* the latest reply; its strings point into `received` */
};

/* Sends REQUEST and reads the first reply. A request that is malformed gives -EINVAL. */
int request_send(struct request_client *client, const struct request *request, struct error *err);
/* Waits for the answer, if the request asked to and is still held. */
int request_wait(struct request_client *client, const struct request *request, struct error *err);
void request_client_close(struct request_client *client);

/* {"id", "state": "held", "approved" or "refused", "message", and for a secret "placeholder"}. */
json_t *request_reply_json(const struct request_client *client);
