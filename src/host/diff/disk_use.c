#include "host/diff/disk_use.h"

#include "lib/base/child.h"
#include "lib/link/usage.h"

#include <string.h>

int box_disk_use(const struct box *box, uint64_t *used, struct error *err)
{
    char *const argv[] = { "cordon-usage", NULL };
    const struct spawn how = { NULL, argv, NULL, &box->fd, 1, .own_session = true };
    AUTO_BUF struct buf answer = { 0 };
    struct usage usage = { -EIO };
    TRY(child_run(&how, &answer, 0, err));
    if (answer.len == sizeof usage)
        memcpy(&usage, answer.data, sizeof usage);
    *used = usage.bytes;
    return usage.result < 0 ? fail(err, (int)usage.result, "cannot measure the disk use: %m") : 0;
}
