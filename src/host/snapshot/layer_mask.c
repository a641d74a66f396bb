/* A layer's mask: a folder that the overlay puts between the user's folder and the box's changes.
 * It has a whiteout for each path that is withheld, or the file without its secret lines. */
#include "host/snapshot/layers.h"
#include "host/snapshot/search.h"
#include "lib/base/copy.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"

#include <stdio.h>
#include <string.h>

#define NEXT_MASK LAYER_MASK "-next"

struct masking {
    const struct box *box;
    int layer;
    int lower;
    const char *path;
    struct strlist *hidden;
    struct strlist *links; /* the symbolic links that were masked */
};

/* The box sees the mask's entries in place of the user's, so they get the same mode and times. */
static int copy_metadata(const struct masking *self, int mask, const char *path)
{
    struct stat status;
    if (fstatat(self->lower, path, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return 0;
    const struct timespec times[2] = { status.st_atim, status.st_mtim };
    mode_t own = S_ISDIR(status.st_mode) ? S_IRWXU : S_IRUSR;
    if (fchmodat(mask, path, (status.st_mode & ACCESSPERMS) | own, 0) < 0 ||
        utimensat(mask, path, times, 0) < 0)
        return last_errno();
    return 0;
}

static int put_in_mask(const struct masking *self, const struct finding *finding)
{
    AUTO_CLOSE int mask = make_folders_beneath(self->layer, NEXT_MASK, 0700);
    AUTO_FREE char *path = strdup(finding->path);
    TRY(mask < 0 ? mask : !path ? -ENOMEM : chown_if_root(mask, "", self->box->uid));
    TRY(make_owned_parents(mask, path, self->box->uid));
    if (finding->shown) {
        AUTO_CLOSE int fd = create_beneath(mask, path, O_WRONLY | O_EXCL, 0600);
        TRY(fd < 0 ? fd : fd_write_all(fd, finding->shown->data, finding->shown->len));
        TRY(copy_metadata(self, mask, path));
    } else if (mknodat(mask, path, S_IFCHR, 0) < 0) {
        /* A folder that has become unreadable may already have masked entries in it. */
        if (errno != EEXIST || tree_remove(mask, path) < 0 || mknodat(mask, path, S_IFCHR, 0) < 0)
            return last_errno();
    }
    TRY(chown_if_root(mask, path, self->box->uid));
    for (char *slash; (slash = strrchr(path, '/'));) {
        *slash = '\0';
        TRY(copy_metadata(self, mask, path));
    }
    return 0;
}

static int on_found(void *context, const struct finding *finding, struct error *err)
{
    const struct masking *self = context;
    int result = put_in_mask(self, finding);
    if (result < 0)
        return fail(err, result, "cannot hide %s/%s from the box: %m", self->path, finding->path);
    if (!finding->is_unreadable)
        strlist_addf(self->hidden, "%s%s/%s", finding->shown ? PART_OF : "", self->path,
                     finding->path);
    struct stat status;
    if (fstatat(self->lower, finding->path, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISLNK(status.st_mode) && strlist_add(self->links, finding->path) < 0)
        return fail_memory(err);
    return 0;
}

/* Hiding a link also hides its target, unless files.show names the target. FOLDER is the layer's
 * absolute path. */
static int mask_target(struct masking *self, const struct hiding *hiding, const char *folder,
                       const char *link, struct error *err)
{
    AUTO_FREE char *real = file_resolve(folder, link);
    const char *target = real ? path_within(real, folder) : NULL;
    AUTO_FREE char *masked = target ? path_join(NEXT_MASK, target) : NULL;
    struct stat status;
    if (!masked)
        return target || (!real && errno == ENOMEM) ? fail_memory(err) : 0;
    if (stat(real, &status) < 0 || !S_ISREG(status.st_mode) ||
        faccessat(self->layer, masked, F_OK, 0) == 0 || errno == ENOTDIR ||
        patterns_test(&hiding->show, path_within(real, self->box->workspace), false) ==
            PATTERN_MATCHED)
        return 0;
    return on_found(self, &(struct finding){ target }, err);
}

/* Atomic, because a diff that found no mask would report the hidden files as deleted. */
static int replace_mask(int layer)
{
    if (faccessat(layer, NEXT_MASK, F_OK, 0) < 0)
        return tree_remove(layer, LAYER_MASK);
    if (renameat2(layer, NEXT_MASK, layer, LAYER_MASK, RENAME_EXCHANGE) == 0)
        return tree_remove(layer, NEXT_MASK);
    return errno == ENOENT && renameat(layer, NEXT_MASK, layer, LAYER_MASK) == 0 ? 0 : last_errno();
}

int layer_mask(const struct layer_planning *planning, int layer, int lower, const char *path,
               struct error *err)
{
    const struct box *box = planning->box;
    AUTO_STRLIST struct strlist links = { 0 };
    struct masking self = { box, layer, lower, path, &planning->plan->hidden, &links };
    AUTO_FREE char *name = path_join(box->workspace, path);
    const struct search search = {
        planning->hiding, lower, name, path, .state = planning->state, on_found, &self,
    };
    int result = name ? tree_remove(layer, NEXT_MASK) : -ENOMEM;
    if (result == 0)
        TRY(search_run(&search, err));
    for (size_t i = 0; i < links.count; i++)
        TRY(mask_target(&self, planning->hiding, name, links.items[i], err));
    result = result ?: replace_mask(layer);
    return result < 0 ? fail(err, result, "cannot prepare the layer for %s: %m", path) : 0;
}
