/* Asking the monitor, from inside the box: what `cordon request` and `cordon mcp` share. */
#pragma once

#include "lib/base/json.h"
#include "lib/link/request.h"

struct asking {
    int fd;
    struct buf received;
    struct reply reply; /* the latest; its strings lie in `received` */
};

/* Sends REQUEST and reads the first reply. A request that is malformed gives -EINVAL. */
int asking_begin(struct asking *asking, const struct request *request, struct error *err);
/* Waits for the answer, if the request asked to and is still held. */
int asking_finish(struct asking *asking, const struct request *request, struct error *err);
void asking_close(struct asking *asking);

/* {"id", "state": "held", "approved" or "refused", "message", and for a secret "placeholder"}. */
json_t *asking_describe(const struct asking *asking);
