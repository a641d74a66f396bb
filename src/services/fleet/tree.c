#include "services/fleet/tree.h"

#include "lib/base/child.h"

#include <stdio.h>

static int run_confined(char *verb, uid_t uid, int file, int root, int before, struct error *err)
{
    if (file < 0 || root < 0)
        return fail(err, file < 0 ? file : root, "cannot %s a tree: %m", verb);
    char number[16];
    snprintf(number, sizeof number, "%u", uid);
    const struct spawn how = {
        .argv = (char *const[]){ "cordon-mirror", verb, number, NULL },
        .fds = (const int[]){ -1, -1, -1, file, root, before },
        .fd_count = before < 0 ? TREE_FD_SOURCE : TREE_FD_SOURCE + 1,
        .own_session = true,
    };
    AUTO_BUF struct buf why = { .limit = 4 * KIB };
    int code = child_run(&how, &why, 0, err);
    if (code > 0)
        return fail(err, -EIO, "cannot %s a tree: %s", verb, why.len ? why.data : "it was killed");
    return code;
}

int tree_pack(int root, int before, uid_t uid, int dir, const char *name, struct error *err)
{
    AUTO_CLOSE int file = create_beneath(dir, name, O_WRONLY | O_TRUNC, 0600);
    return run_confined("pack", uid, file, root, before, err);
}

int tree_unpack(int root, uid_t uid, int dir, const char *name, struct error *err)
{
    AUTO_CLOSE int file = open_beneath(dir, name, O_RDONLY);
    return run_confined("unpack", uid, file, root, -1, err);
}
