/* Adds the policy's read paths to the box's root, and masks the credentials that they hold. */
#include "host/launch/root.h"
#include "host/snapshot/search.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/link/control.h"

#include <sys/stat.h>

/* Each mask is a mount. A part, which is a file without its secret lines, also costs an fd. */
#define MASKS_MAX 2000
#define PARTS_MAX 64

struct read_paths {
    const struct box *box;
    const struct strlist *paths; /* the read paths, resolved */
    struct root_plan *plan;
    const char *folder; /* that is being searched */
    size_t masks;
    size_t parts;
};

static int mount_part(struct read_paths *self, const char *real, const struct buf *shown,
                      struct error *err)
{
    char name[24];
    snprintf(name, sizeof name, "%zu", self->parts++);
    AUTO_CLOSE int folder = box_own_folder(self->box, PARTS_FOLDER, err);
    TRY(folder);
    int result = file_replace(folder, name, shown->data, shown->len, SURVIVES_KILL);
    AUTO_CLOSE int fd = result < 0 ? result : open_beneath(folder, name, O_PATH);
    if (fd < 0 || fchmodat(folder, name, 0444, 0) < 0)
        return fail(err, fd < 0 ? fd : -errno, "cannot hide a part of %s: %m", real);
    return root_plan_mount(self->plan, ENTRY_LENT, real, fd, err);
}

/* A credential file may be a link into another read path, so the mask goes on the link's target.
 * A file that is itself a read path stays visible. */
static int on_found(void *context, const struct finding *finding, struct error *err)
{
    struct read_paths *self = context;
    AUTO_FREE char *real = file_resolve(self->folder, finding->path);
    if (!real)
        return errno == ENOMEM ? fail_memory(err) : 0;
    bool is_visible = false;
    for (size_t i = 0; i < self->paths->count; i++) {
        if (path_within(self->paths->items[i], real))
            return 0;
        is_visible |= path_within(real, self->paths->items[i]) != NULL;
    }
    for (size_t i = 0; i < self->plan->count; i++)
        is_visible &= !text_equal(self->plan->entries[i].target, real);
    if (!is_visible)
        return 0;
    if (++self->masks > MASKS_MAX)
        return fail(err, -E2BIG,
                    "the read paths hold more than %d files to hide, such as %s; lend only the "
                    "folders that the box needs",
                    MASKS_MAX, real);
    bool keeps_part = finding->shown && self->parts < PARTS_MAX;
    if (!finding->is_unreadable)
        strlist_addf(&self->plan->hidden, "%s%s", keeps_part ? PART_OF : "", real);
    return keeps_part ? mount_part(self, real, finding->shown, err)
                      : root_plan_make(self->plan, ENTRY_MASK, real, NULL, err);
}

/* Appends the absolute PATTERN, with its links resolved, if it is in a read path. */
static void add_if_in_read_path(const char *pattern, const struct strlist *paths,
                                struct strlist *patterns)
{
    AUTO_FREE char *resolved = NULL;
    for (const char *end = pattern; end[0];) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *part = strndup(pattern, (size_t)(end - pattern));
        AUTO_FREE char *real = part ? realpath(part, NULL) : NULL;
        if (!real)
            break;
        free(resolved);
        if (!(resolved = text_format("%s%s", real, end)))
            patterns->failed = -ENOMEM;
    }
    for (size_t i = 0; resolved && i < paths->count; i++)
        if (path_within(resolved, paths->items[i]))
            strlist_add(patterns, resolved);
}

/* Outside the workspace, only the patterns that are absolute paths can be meant for a read path. */
static int hide_in_read_paths(const struct state *state, const struct policy *policy,
                              struct read_paths *self, struct error *err)
{
    AUTO(hiding_free) struct hiding outside = { 0 };
    AUTO(hiding_free) struct hiding inside = { 0 };
    AUTO_STRLIST struct strlist absolute = { 0 };
    for (size_t i = 0; i < policy->hide.count; i++)
        if (policy->hide.items[i][0] == '/')
            add_if_in_read_path(policy->hide.items[i], self->paths, &absolute);
    if (absolute.failed || hiding_init(&outside, &absolute, NULL, true) < 0 ||
        hiding_init(&inside, &policy->hide, &policy->show, true) < 0)
        return fail_memory(err);
    for (size_t i = 0; i < self->paths->count; i++) {
        const char *path = self->folder = self->paths->items[i];
        const char *inner = path_within(path, self->box->workspace);
        AUTO_CLOSE int dir = open_exactly(path, O_PATH | O_DIRECTORY);
        const struct search search = {
            inner ? &inside : &outside, dir, path, inner ?: path + 1, true, state, on_found, self,
        };
        if (dir != -ENOTDIR)
            TRY(search_run(&search, err));
    }
    return 0;
}

/* The home folder is never a read path, but its credential files may be links into one. */
static int hide_linked_from_home(const struct state *state, struct read_paths *self,
                                 struct error *err)
{
    self->folder = state->home;
    for (const struct credential *row = credentials; row->path; row++) {
        AUTO_FREE char *path = path_join(state->home, row->path);
        AUTO_FREE char *real = path ? realpath(path, NULL) : NULL;
        if (!real || text_equal(real, path))
            continue;
        AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
        AUTO_BUF struct buf shown = { 0 };
        enum secrecy secrecy = hiding_classify(row, root, real + 1, &shown);
        if (secrecy != SECRECY_NONE)
            TRY(on_found(self, &(struct finding){ real, secrecy == SECRECY_LINES ? &shown : NULL },
                         err));
    }
    return 0;
}

static int mount_read_path(const struct state *state, const struct box *box, const char *path,
                           struct strlist *paths, struct root_plan *plan, struct error *err)
{
    AUTO_FREE char *real = NULL;
    AUTO_CLOSE int fd = state_open_shareable(state, path, "read path", &real, err);
    TRY(fd);
    struct stat status;
    if (fstat(fd, &status) < 0 || !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)))
        return fail(err, -EINVAL, "%s is refused as a read path: it is neither a folder nor a file",
                    path);
    if (text_equal(real, "/etc"))
        return fail(
            err, -EINVAL,
            "/etc is refused as a read path: the box needs its own; name a file or folder in it");
    /* Its mount point would come back in the diff as an empty file. */
    if (S_ISREG(status.st_mode) && box->has_snapshot && path_within(real, box->workspace))
        return fail(err, -EINVAL,
                    "%s is in the workspace, which the box has a copy of; if it is hidden, list it "
                    "under files.show",
                    path);
    if (!text_equal(path, real) && !path_within(path, box->workspace))
        TRY(root_plan_make(plan, ENTRY_LINK, path, real, err));
    if (strlist_has(paths, real) || text_equal(real, box->workspace))
        return 0;
    TRY(root_plan_mount(plan, ENTRY_LENT, real, fd, err));
    return strlist_add(paths, real) < 0 ? fail_memory(err) : 0;
}

static int link_programs(const struct strmap *links, struct root_plan *plan, struct error *err)
{
    for (size_t i = 0; i < links->keys.count; i++) {
        AUTO_FREE char *name = path_join(BOX_PROGRAMS, links->keys.items[i]);
        TRY(name ? root_plan_make(plan, ENTRY_LINK, name, links->values.items[i], err)
                 : fail_memory(err));
    }
    return 0;
}

int root_describe_read_paths(const struct state *state, const struct box *box,
                             const struct policy *policy, const struct lent_programs *programs,
                             struct root_plan *plan, struct error *err)
{
    AUTO_STRLIST struct strlist paths = { 0 };
    for (size_t i = 0; i < policy->read.count; i++)
        TRY(mount_read_path(state, box, policy->read.items[i], &paths, plan, err));
    for (size_t i = 0; i < programs->read.count; i++)
        TRY(mount_read_path(state, box, programs->read.items[i], &paths, plan, err));
    TRY(link_programs(&programs->links, plan, err));
    if (paths.count == 0)
        return 0;
    struct read_paths self = { box, &paths, plan };
    TRY(hide_in_read_paths(state, policy, &self, err));
    return hide_linked_from_home(state, &self, err);
}
