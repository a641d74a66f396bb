/* An unpacked image as a box's root. */
#include "host/image/image.h"

#include "host/image/metadata.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <limits.h>
#include <sys/stat.h>

int image_environment(const struct state *state, const struct box *box, struct strmap *variables,
                      struct error *err)
{
    if (!box->image[0])
        return 0;
    AUTO_CLOSE int folder = system_open_image(state, box, ".", err);
    TRY(folder);
    AUTO(image_metadata_free) struct image_metadata stored = { 0 };
    TRY(image_metadata_read(folder, "image.json", IMAGE_STORED, &stored, err));
    for (size_t i = 0; i < stored.variables.count; i++) {
        char *value = stored.variables.items[i];
        const char *name = strsep(&value, "=");
        if (strmap_set(variables, name, value) < 0)
            return fail_memory(err);
    }
    return 0;
}

const char *image_shell(const struct state *state, const struct box *box)
{
    if (!box->image[0])
        return access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh";
    AUTO_CLOSE int root = system_open_image(state, box, IMAGE_ROOT, NULL);
    AUTO_CLOSE int bash = open_beneath(root, "bin/bash", O_PATH | O_NOFOLLOW);
    AUTO_CLOSE int merged = open_beneath(root, "usr/bin/bash", O_PATH | O_NOFOLLOW);
    return bash >= 0 ? "/bin/bash" : merged >= 0 ? "/usr/bin/bash" : "/bin/sh";
}

enum overlap {
    OVERLAP_NONE,
    OVERLAP_BENEATH,
    OVERLAP_EXACT
};

/* How PATH overlaps Cordon's own entries, which are the first OWN_COUNT of PLAN. */
static enum overlap find_overlap(const struct root_plan *plan, size_t own_count, const char *path)
{
    static const char *const reserved[] = { "/dev", "/proc", "/run", "/sys" };
    enum overlap overlap = OVERLAP_NONE;
    for (size_t i = 0; i < COUNT(reserved); i++)
        if (text_equal(path, reserved[i]))
            return OVERLAP_EXACT;
    for (size_t i = 0; i < own_count; i++) {
        const char *rest = path_within(plan->entries[i].target, path);
        if (rest && !rest[0])
            return OVERLAP_EXACT;
        if (rest)
            overlap = OVERLAP_BENEATH;
    }
    return overlap;
}

static int describe_folder(int folder, const char *path, size_t own_count, struct root_plan *plan,
                           struct error *err);

/* No mount point can be made in a read-only folder, so such a parent is added child by child. */
static int describe_child(int folder, const char *path, size_t own_count, struct root_plan *plan,
                          struct error *err)
{
    enum overlap overlap = find_overlap(plan, own_count, path);
    AUTO_CLOSE int child = open_beneath(folder, path_name(path), O_PATH | O_NOFOLLOW);
    struct stat status;
    if (child < 0 || fstat(child, &status) < 0)
        return fail(err, -errno, "cannot open %s in the image: %m", path);
    if (overlap == OVERLAP_BENEATH && S_ISDIR(status.st_mode))
        return describe_folder(child, path, own_count, plan, err);
    if (overlap != OVERLAP_NONE)
        return 0;
    if (S_ISDIR(status.st_mode) || S_ISREG(status.st_mode))
        return root_plan_mount(plan, ENTRY_IMAGE, path, child, err);
    char target[PATH_MAX] = { 0 };
    if (readlinkat(child, "", target, sizeof target - 1) <= 0)
        return 0;
    return root_plan_make(plan, ENTRY_LINK, path, target, err);
}

static int describe_folder(int folder, const char *path, size_t own_count, struct root_plan *plan,
                           struct error *err)
{
    AUTO_STRLIST struct strlist names = { 0 };
    int result = folder_list(folder, &names);
    if (result < 0)
        return fail(err, result, "cannot list %s/ in the image: %m", path);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = text_format("%s/%s", path, names.items[i]);
        TRY(child ? describe_child(folder, child, own_count, plan, err) : fail_memory(err));
    }
    return 0;
}

int image_describe(const struct state *state, const struct box *box, struct root_plan *plan,
                   struct error *err)
{
    AUTO_CLOSE int root = system_open_image(state, box, IMAGE_ROOT, err);
    TRY(root);
    return describe_folder(root, "", plan->count, plan, err);
}
