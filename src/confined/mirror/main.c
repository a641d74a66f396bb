/* cordon-mirror: turns folders into the records of lib/link/mirror.h and back. It holds no key.
 *   (no argument)  applies a guest's changes to the box's folders. The vm tier starts it in a box
 *                  of the process tier, where those folders are all that it can write.
 *   pack UID       writes a fleet's tree ROOT to FILE, less what SOURCE has, if that is given
 *   unpack UID     applies such a FILE to the folder ROOT
 *   clone UID      copies the folder SOURCE to ROOT for a fork, with working files in FILE
 * FILE, ROOT and SOURCE are descriptors. These modes confine themselves, and write the reason for a
 * failure to standard output. */
#include "confined/mirror/clone.h"
#include "confined/mirror/pack.h"
#include "confined/mirror/writer.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/confine/self.h"
#include "lib/link/control.h"

#include <stdio.h>
#include <sys/stat.h>

static int open_box_root(uint64_t number)
{
    char path[32];
    snprintf(path, sizeof path, MIRROR_ROOT_PATH, (uintmax_t)number);
    return open_exactly(path, O_RDONLY | O_DIRECTORY);
}

/* Answers each round that the monitor asked for with one byte. */
static int follow_guest(void)
{
    int result = 0;
    while (result == 0)
        result = writer_apply_round(CONTROL_LINK_FD, open_box_root)
                     ?: fd_write_all(CONTROL_LINK_FD, "", 1);
    if (result != -EPIPE && result != -ECONNRESET)
        fprintf(stderr, "cannot write a change: %s\n", strerror(-result));
    return EXIT_FAILURE;
}

static int pack(uid_t uid, char **arguments, struct error *err)
{
    bool compares = fcntl(TREE_FD_SOURCE, F_GETFD) >= 0;
    const struct path_rule rules[] = { { NULL, ACCESS_READ, TREE_FD_ROOT },
                                       { NULL, ACCESS_READ, TREE_FD_SOURCE } };
    TRY(confine_file_reader(uid, uid, rules, 1 + compares, err));
    return pack_folder(TREE_FD_ROOT, compares ? TREE_FD_SOURCE : -1, TREE_FD_FILE, err);
}

static int open_tree_root(uint64_t number)
{
    return number == 0 ? open_beneath(TREE_FD_ROOT, ".", O_RDONLY | O_DIRECTORY) : -EBADMSG;
}

static int unpack(uid_t uid, char **arguments, struct error *err)
{
    const struct path_rule root = { NULL, ACCESS_READ | ACCESS_WRITE, TREE_FD_ROOT };
    TRY(confine_self(&(struct confinement){ uid, false, &root, 1, &filter_unpack }, err));
    int result = writer_apply_round(TREE_FD_FILE, open_tree_root);
    return result < 0 ? fail(err, result, result == -EPIPE ? "it is cut short" : "%m") : 0;
}

static int clone_tree(uid_t uid, char **arguments, struct error *err)
{
    const unsigned writing = ACCESS_READ | ACCESS_WRITE | ACCESS_WHITEOUTS;
    const struct path_rule rules[] = { { NULL, ACCESS_READ, TREE_FD_SOURCE },
                                       { NULL, writing, TREE_FD_ROOT },
                                       { NULL, writing, TREE_FD_FILE } };
    umask(0);
    TRY(confine_file_cloner(uid, rules, COUNT(rules), err));
    return clone_folder(TREE_FD_SOURCE, TREE_FD_ROOT, TREE_FD_FILE, err);
}

static const struct {
    const char *name;
    int (*run)(uid_t uid, char **arguments, struct error *err);
} modes[] = {
    { "pack", pack },
    { "unpack", unpack },
    { "clone", clone_tree },
};

static int run_mode(char **argv, struct error *err)
{
    uint64_t uid;
    for (size_t i = 0; argv[2] && i < COUNT(modes); i++)
        if (text_equal(argv[1], modes[i].name) && parse_number(argv[2], UINT32_MAX, &uid) == 0)
            return modes[i].run((uid_t)uid, argv + 3, err);
    return fail(err, -EINVAL, "this step is run by `cordon`, and not by hand");
}

/* Uses _exit, because exit's handlers may need calls that the filters forbid. */
int main(int argc, char **argv)
{
    if (argc < 2)
        return follow_guest();
    struct error err;
    if (run_mode(argv, &err) == 0)
        _exit(0);
    fd_write_all(STDOUT_FILENO, err.text, strlen(err.text));
    _exit(1);
}
