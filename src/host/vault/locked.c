#include "host/vault/locked.h"

#include <sodium.h>

int locked_alloc(struct buf *buf, size_t limit, struct error *err)
{
    /* To a buffer, a limit of 0 means the default. */
    limit = limit ? limit : 1;
    char *data = sodium_malloc(limit + 1);
    if (!data)
        return fail_memory(err);
    data[0] = '\0';
    *buf = (struct buf){ .data = data, .capacity = limit + 1, .limit = limit };
    return 0;
}

void locked_free(struct buf *buf)
{
    sodium_free(buf->data);
    *buf = (struct buf){ 0 };
}

int locked_copy(struct buf *buf, const void *bytes, size_t len, struct error *err)
{
    TRY(locked_alloc(buf, len, err));
    return buf_add(buf, bytes, len);
}
