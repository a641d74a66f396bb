/* cordon-mirror: turns folders into the records of lib/link/mirror.h and back. It holds no key.
 *   (no argument)  applies a guest's changes to the box's folders. The vm tier starts it in a box
 *                  of the process tier, where those folders are all that it can write.
 *   pack UID       writes a fleet's tree ROOT to FILE, less what SOURCE has, if that is given
 *   unpack UID     applies such a FILE to the folder ROOT
 *   clone UID      copies the folder SOURCE to ROOT for a fork, with working files in FILE
 *   export UID PATH [PLACE LOWER]...
 *                  writes PATH in a stopped box's folder ROOT to FILE. SOURCE is the box's folder,
 *                  whose Nth layer is at the Nth PLACE in ROOT, and lies over the Nth LOWER
 *   receive UID ROOM
 *                  unpacks that, in at most ROOM bytes, and prints how many special files it names
 * FILE, ROOT and SOURCE are descriptors. These modes confine themselves, and write the reason for a
 * failure to standard output. */
#include "confined/mirror/clone.h"
#include "confined/mirror/pack.h"
#include "confined/mirror/receive.h"
#include "confined/mirror/writer.h"
#include "lib/base/box_folder.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/confine/root_plan.h"
#include "lib/confine/self.h"
#include "lib/link/control.h"
#include "lib/wire/mirror_export.h"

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

static int confine_to_root(uid_t uid, struct error *err)
{
    const struct path_rule root = { NULL, ACCESS_READ | ACCESS_WRITE, TREE_FD_ROOT };
    return confine_self(&(struct confinement){ uid, false, &root, 1, &filter_unpack }, err);
}

static int unpack(uid_t uid, char **arguments, struct error *err)
{
    TRY(confine_to_root(uid, err));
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

/* A layer that has gone has the place "", and gets a mount point that no folder has. */
static struct export_layer open_layer(size_t number, const char *place, const char *lower)
{
    char name[32];
    snprintf(name, sizeof name, LAYER_PREFIX "%zu", number);
    AUTO_CLOSE int own = open_beneath(TREE_FD_SOURCE, name, O_PATH | O_DIRECTORY);
    AUTO_CLOSE int point = place[0] ? open_beneath(TREE_FD_ROOT, place, O_PATH) : -1;
    struct stat status = { 0 };
    fstat(point, &status);
    return (struct export_layer){ status.st_ino,
                                  { { open_beneath(own, "upper", O_PATH | O_DIRECTORY),
                                      open_beneath(own, LAYER_MASK, O_PATH | O_DIRECTORY),
                                      open_exactly(lower, O_PATH | O_DIRECTORY) } } };
}

static int export_tree(uid_t uid, char **arguments, struct error *err)
{
    struct export_layer layers[LAYERS_MAX];
    struct path_rule rules[1 + 3 * LAYERS_MAX] = { { NULL, ACCESS_READ, TREE_FD_ROOT } };
    struct export what = { TREE_FD_ROOT, arguments[0], layers };
    size_t count = 1;
    if (!what.path)
        return fail(err, -EINVAL, "export needs a path");
    for (char **pair = arguments + 1; pair[0] && pair[1] && what.layer_count < LAYERS_MAX;
         pair += 2) {
        struct export_layer *layer = &layers[what.layer_count];
        *layer = open_layer(what.layer_count++, pair[0], pair[1]);
        for (size_t i = 0; i < COUNT(layer->content.folders); i++)
            if (layer->content.folders[i] >= 0)
                rules[count++] = (struct path_rule){ NULL, ACCESS_READ, layer->content.folders[i] };
    }
    close(TREE_FD_SOURCE);
    fd_raise_limit();
    TRY(confine_file_reader(uid, uid, rules, count, err));
    return mirror_export(&what, TREE_FD_FILE, err);
}

static int receive(uid_t uid, char **arguments, struct error *err)
{
    struct intake intake = { 0 };
    if (!arguments[0] || parse_number(arguments[0], UINT64_MAX, &intake.room) < 0)
        return fail(err, -EINVAL, "receive needs a number of bytes");
    TRY(confine_to_root(uid, err));
    TRY(receive_tree(TREE_FD_FILE, open_tree_root, &intake, err));
    char count[24];
    snprintf(count, sizeof count, "%ju", (uintmax_t)intake.special);
    return fd_write_all(STDOUT_FILENO, count, strlen(count)) < 0 ? fail(err, -errno, "%m") : 0;
}

static const struct {
    const char *name;
    int (*run)(uid_t uid, char **arguments, struct error *err);
} modes[] = {
    { "pack", pack },          { "unpack", unpack },   { "clone", clone_tree },
    { "export", export_tree }, { "receive", receive },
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
