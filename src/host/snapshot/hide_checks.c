/* Finds patterns of files.hide that cannot work: they match nothing, or a file that the box has. */
#include "host/snapshot/search.h"
#include "host/snapshot/workspace.h"
#include "host/state/history.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

struct hide_change {
    const struct box *box;
    const struct policy *policy;
    const struct hiding *before;
    const struct hiding *now;
    /* The layer being searched: its path, its layer-N folder, and the user's folder below it. */
    const char *layer;
    struct short_name folder;
    int lower;
};

static bool hides(const struct hiding *hiding, const char *path, bool is_folder)
{
    struct hiding_scope scope;
    const struct credential *row;
    return is_folder ? hiding_reach(hiding, path, &scope) : hiding_test_path(hiding, path, &row);
}

/* The last pattern that hides PATH by itself. */
static size_t pattern_for(const struct policy *policy, const char *path, bool is_folder)
{
    size_t index = policy->hide.count - 1;
    for (; index > 0; index--) {
        AUTO(hiding_free) struct hiding alone = { 0 };
        const struct strlist one = { &policy->hide.items[index], 1 };
        if (hiding_init(&alone, &one, NULL, false) == 0 && hides(&alone, path, is_folder))
            break;
    }
    return index;
}

static int refuse_if_new(const struct hide_change *self, const char *path, bool is_folder,
                         struct error *err)
{
    if (!hides(self->now, path, is_folder) || hides(self->before, path, is_folder))
        return 0;
    size_t index = pattern_for(self->policy, path, is_folder);
    return fail(
        err, -EPERM,
        "%s: files.hide now has '%s', but box %s was already given %.300s; start a new box, "
        "and `cordon diff %s` still shows this one's work",
        policy_origin(self->policy, "files.hide.%zu", index), self->policy->hide.items[index],
        self->box->name, path, self->box->name);
}

/* The box has never seen a file that was masked in its last run, or that appeared afterwards. */
static int on_found_in_layer(void *context, const struct finding *finding, struct error *err)
{
    const struct hide_change *self = context;
    struct stat status;
    AUTO_FREE char *path = path_join(self->layer, finding->path);
    AUTO_FREE char *masked = text_format("%s/" LAYER_MASK "/%s", self->folder.text, finding->path);
    if (!path || !masked)
        return fail_memory(err);
    if ((fstatat(self->box->fd, masked, &status, 0) == 0 && !S_ISDIR(status.st_mode)) ||
        fstatat(self->lower, finding->path, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        status.st_ctime > box_last_saved(self->box))
        return 0;
    return refuse_if_new(self, path, S_ISDIR(status.st_mode), err);
}

static int check_layers(struct hide_change *self, struct error *err)
{
    AUTO(origin_free) struct origin origin = { 0 };
    TRY(origin_load(self->box->fd, &origin, err));
    for (size_t i = 0; i < origin.layers.count; i++) {
        self->layer = origin.layers.items[i];
        self->folder = layer_name(i);
        AUTO_FREE char *name = path_join(self->box->workspace, self->layer);
        AUTO_CLOSE int lower = self->lower =
            name ? open_exactly(name, O_PATH | O_DIRECTORY) : -ENOMEM;
        if (error_is_shortage(lower))
            return fail(err, lower, "cannot open %s: %m", self->layer);
        const struct search search = {
            self->now, lower, name, self->layer, .found = on_found_in_layer, self,
        };
        if (lower >= 0)
            TRY(search_run(&search, err));
    }
    return 0;
}

int workspace_check_newly_hidden(const struct box *box, const struct policy *stored,
                                 const struct policy *policy, struct error *err)
{
    AUTO(hiding_free) struct hiding before = { 0 };
    AUTO(hiding_free) struct hiding now = { 0 };
    struct hide_change self = { box, policy, &before, &now };
    if (hiding_init(&before, &stored->hide, &stored->show, false) < 0 ||
        hiding_init(&now, &policy->hide, &policy->show, false) < 0)
        return fail_memory(err);
    if (!box->has_snapshot || policy->hide.count == 0 ||
        text_equal(before.signature.data, now.signature.data))
        return 0;
    AUTO_CHANGES struct changes base = { 0 };
    TRY(base_load_synced(box->fd, &base, err));
    for (size_t i = 0; i < base.count; i++)
        if (version_has_content(&base.items[i].after))
            TRY(refuse_if_new(&self, base.items[i].path, false, err));
    return check_layers(&self, err);
}

static int stop_at_first(void *context, const struct finding *finding, struct error *err)
{
    return finding->is_unreadable ? 0 : -EEXIST;
}

static bool matches_nothing(int root, const char *workspace, const char *pattern)
{
    AUTO(hiding_free) struct hiding alone = { 0 };
    struct error unused;
    const struct strlist one = { (char **)&pattern, 1 };
    const struct search search = { &alone, root, workspace, "", .found = stop_at_first };
    return hiding_init(&alone, &one, NULL, false) == 0 && search_run(&search, &unused) == 0;
}

/* True for a host path: in a read path, or repeated later relative to the workspace. */
static bool is_meant_for_host(const struct policy *policy, size_t index)
{
    const char *pattern = policy->hide.items[index];
    for (size_t i = 0; pattern[0] == '/' && i < policy->read.count; i++)
        if (path_within(pattern, policy->read.items[i]))
            return true;
    for (size_t i = index + 1; pattern[0] == '/' && i < policy->hide.count; i++)
        if (policy->hide.items[i][0] == '/' && text_ends_with(pattern, policy->hide.items[i]))
            return true;
    return false;
}

void workspace_warn_unmatched_patterns(const char *workspace, const struct policy *policy,
                                       const char *file)
{
    AUTO_CLOSE int root = open(workspace, O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (size_t i = 0; root >= 0 && i < policy->hide.count; i++) {
        const char *pattern = policy->hide.items[i];
        const char *origin = policy_origin(policy, "files.hide.%zu", i);
        if (pattern[0] != '!' && text_after(origin, file) && !is_meant_for_host(policy, i) &&
            matches_nothing(root, workspace, pattern))
            say("%s: '%s' in files.hide matches nothing in %s now", origin, pattern, workspace);
    }
}
