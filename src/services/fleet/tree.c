#include "confined/mirror/tree.h"

#include "lib/base/child.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/confine/self.h"

#include <stdio.h>

enum {
    TREE_FD_FILE = 3,
    TREE_FD_ROOT,
    TREE_FD_BEFORE,
};

static int run_confined(char *verb, uid_t uid, int file, int root, int before, struct error *err)
{
    if (file < 0 || root < 0)
        return fail(err, file < 0 ? file : root, "cannot %s a tree: %m", verb);
    AUTO_FREE char *program = installed_path(FLEET_PROGRAM, err);
    if (!program)
        return error_code(err->code);
    char number[16];
    snprintf(number, sizeof number, "%u", uid);
    const struct spawn how = {
        .path = program,
        .argv = (char *const[]){ FLEET_PROGRAM, verb, number, NULL },
        .fds = (const int[]){ -1, -1, -1, file, root, before },
        .fd_count = before < 0 ? TREE_FD_BEFORE : TREE_FD_BEFORE + 1,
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

static int pack(uid_t uid, struct error *err)
{
    bool compares = fcntl(TREE_FD_BEFORE, F_GETFD) >= 0;
    const struct grant grants[] = { { NULL, GRANT_READ, TREE_FD_ROOT },
                                    { NULL, GRANT_READ, TREE_FD_BEFORE } };
    TRY(confine_file_reader(uid, uid, grants, 1 + compares, err));
    return tree_write(TREE_FD_ROOT, compares ? TREE_FD_BEFORE : -1, TREE_FD_FILE, err);
}

static int open_root(uint64_t number)
{
    return number == 0 ? open_beneath(TREE_FD_ROOT, ".", O_RDONLY | O_DIRECTORY) : -EBADMSG;
}

static int unpack(uid_t uid, struct error *err)
{
    const struct grant root = { NULL, GRANT_READ | GRANT_WRITE, TREE_FD_ROOT };
    TRY(confine_self(&(struct confinement){ uid, false, &root, 1, &filter_unpack }, err));
    return tree_read(TREE_FD_FILE, open_root, err);
}

/* Not by exit, whose handlers may need what the filter forbids. */
static int end_with(int (*work)(uid_t uid, struct error *err), char **argv)
{
    struct error err = { .text = "this step is run by `cordon fleet`, and not by hand" };
    uint64_t uid;
    if (argv[1] && parse_number(argv[1], UINT32_MAX, &uid) == 0 && work((uid_t)uid, &err) == 0)
        _exit(0);
    fd_write_all(STDOUT_FILENO, err.text, strlen(err.text));
    _exit(1);
}

int verb_pack(char **argv)
{
    return end_with(pack, argv);
}

int verb_unpack(char **argv)
{
    return end_with(unpack, argv);
}
