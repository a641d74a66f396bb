/* cordon-mirror: turns folders into the records of lib/link/mirror.h and back. It holds no key.
 *   (no argument)  applies a guest's changes to the box's folders. The vm tier starts it in a box
 *                  of the process tier, where those folders are all that it can write.
 *   pack UID       writes a fleet's tree to a file
 *   unpack UID     applies such a file to a folder
 * The last two confine themselves, and write the reason for a failure to standard output. */
#include "confined/mirror/pack.h"
#include "confined/mirror/writer.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/confine/self.h"
#include "lib/link/control.h"

#include <stdio.h>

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

static int pack(uid_t uid, struct error *err)
{
    bool compares = fcntl(TREE_FD_BEFORE, F_GETFD) >= 0;
    const struct path_rule rules[] = { { NULL, ACCESS_READ, TREE_FD_ROOT },
                                       { NULL, ACCESS_READ, TREE_FD_BEFORE } };
    TRY(confine_file_reader(uid, uid, rules, 1 + compares, err));
    return pack_folder(TREE_FD_ROOT, compares ? TREE_FD_BEFORE : -1, TREE_FD_FILE, err);
}

static int open_tree_root(uint64_t number)
{
    return number == 0 ? open_beneath(TREE_FD_ROOT, ".", O_RDONLY | O_DIRECTORY) : -EBADMSG;
}

static int unpack(uid_t uid, struct error *err)
{
    const struct path_rule root = { NULL, ACCESS_READ | ACCESS_WRITE, TREE_FD_ROOT };
    TRY(confine_self(&(struct confinement){ uid, false, &root, 1, &filter_unpack }, err));
    int result = writer_apply_round(TREE_FD_FILE, open_tree_root);
    return result < 0 ? fail(err, result, result == -EPIPE ? "it is cut short" : "%m") : 0;
}

/* Uses _exit, because exit's handlers may need calls that the filters forbid. */
int main(int argc, char **argv)
{
    if (argc < 2)
        return follow_guest();
    struct error err = { .text = "this step is run by `cordon fleet`, and not by hand" };
    bool packs = text_equal(argv[1], "pack");
    uint64_t uid;
    if ((packs || text_equal(argv[1], "unpack")) && argv[2] &&
        parse_number(argv[2], UINT32_MAX, &uid) == 0 &&
        (packs ? pack : unpack)((uid_t)uid, &err) == 0)
        _exit(0);
    fd_write_all(STDOUT_FILENO, err.text, strlen(err.text));
    _exit(1);
}
