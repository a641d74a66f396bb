/* cordon-usage: adds up the disk space of the box whose folder is its standard input, and writes a
 * struct usage to its standard output. */
#include "lib/base/box_folder.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/folder.h"
#include "lib/base/inode_set.h"
#include "lib/base/tree_walk.h"
#include "lib/confine/filter.h"
#include "lib/confine/identity.h"
#include "lib/link/usage.h"

#include <fnmatch.h>
#include <linux/capability.h>
#include <sys/stat.h>

struct total {
    uint64_t bytes;
    struct inode_set linked; /* the files with several names that have been counted */
};

/* Uses chroot and not Landlock. Landlock checks each open by walking up to the allowed folder, so a
 * deep tree takes quadratic time. The capability that is kept opens folders that the box has made
 * unreadable. */
static int confine(struct error *err)
{
    if (geteuid() != 0)
        TRY(namespaces_enter(0, 0, err));
    if (fchdir(STDIN_FILENO) < 0 || chroot(".") < 0)
        return fail(err, -errno, "cannot enter the box's folder: %m");
    TRY(capabilities_keep(1U << CAP_DAC_READ_SEARCH, err));
    return filter_load(&filter_usage, err);
}

static int add_entry(void *context, int folder, const char *name)
{
    struct total *total = context;
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return last_errno();
    bool is_folder = S_ISDIR(status.st_mode);
    int is_new = is_folder || status.st_nlink < 2 ? 1 : inode_set_add(&total->linked, &status);
    TRY(is_new);
    if (is_new)
        total->bytes += (uint64_t)status.st_blocks * S_BLKSIZE;
    return is_folder ? TREE_ENTER : 0;
}

static bool is_cordons_own(const char *name)
{
    static const char *const patterns[] = {
        OUTPUT_NEWER, OUTPUT_OLDER,         OUTPUT_EARLIER, CONTENTS_FOLDER,
        LENT_FOLDER,  (SCRATCH_PREFIX "*"), EDITS_FILE,
    };
    for (size_t i = 0; i < COUNT(patterns); i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

static int add_up(struct total *total)
{
    const struct tree_visitor visitor = { add_entry, NULL, total };
    AUTO_STRLIST struct strlist names = { 0 };
    TRY(folder_list(AT_FDCWD, &names));
    for (size_t i = 0; i < names.count; i++)
        if (!is_cordons_own(names.items[i]))
            TRY(tree_walk(AT_FDCWD, names.items[i], &visitor));
    return 0;
}

int main(void)
{
    static struct total total;
    struct error err;
    int result = confine(&err);
    if (result == 0)
        result = add_up(&total);
    const struct usage usage = { result, total.bytes };
    /* Uses _exit, because exit's handlers may make calls that the filter forbids. */
    _exit(fd_write_all(STDOUT_FILENO, &usage, sizeof usage) < 0);
}
