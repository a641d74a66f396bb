/* The cache of the host's files. A copy never changes once it has its name, which is a hash of what
 * it was made from. */
#include "host/launch/host_files.h"

#include "host/launch/host_files_internal.h"
#include "host/state/box.h"
#include "host/state/file_key.h"
#include "host/tiers/system.h"
#include "lib/base/file.h"
#include "lib/base/folder.h"
#include "lib/base/text.h"
#include "lib/link/control.h"

#include <stdio.h>
#include <sys/stat.h>

#define CACHE_FOLDER "host-files"
#define DRAFT "draft"
#define LOCK "lock"

struct copy_name {
    char text[48];
};

/* A change to one of these, or to one of host_files_copied, outdates a copy. */
static const char *const watched[] = {
    (DPKG_STATUS), "/etc/R/*", "/etc/java*/*", "/etc/java*/security/*", NULL,
};
static const char *const watched_for_sudo[] = {
    "/etc/apt/keyrings",         "/etc/apt/mirrors/*",    "/etc/apt/sources.list",
    "/etc/apt/sources.list.d/*", "/etc/apt/trusted.gpg*", NULL,
};

/* The boot's id is a part of the name, so a copy that a loss of power damaged is never used, and
 * none has to be synced. */
static int name_copy(bool for_sudo, struct copy_name *name)
{
    AUTO_STRLIST struct strlist paths = { 0 };
    AUTO_BUF struct buf facts = { 0 };
    TRY(host_paths_find(watched, &paths));
    TRY(host_paths_find(host_files_copied, &paths));
    TRY(for_sudo ? host_paths_find(watched_for_sudo, &paths) : 0);
    TRY(for_sudo ? host_paths_find(host_files_mounted, &paths) : 0);
    file_read(AT_FDCWD, BOOT_ID_PATH, &facts);
    buf_add_text(&facts, CORDON_VERSION);
    struct stat status;
    for (size_t i = 0; i < paths.count; i++)
        if (!text_after(paths.items[i], "/var/cache/") && stat(paths.items[i], &status) == 0)
            buf_printf(&facts, "%s %ju %jd.%ld\n", paths.items[i], (uintmax_t)status.st_ino,
                       (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    snprintf(name->text, sizeof name->text, "%s-%s", for_sudo ? "sudo" : "plain",
             file_key_of(buf_text(&facts), facts.len).text);
    return facts.failed;
}

static int count_if_running(void *count, struct box *box, struct error *err)
{
    *(size_t *)count += box_is_running(box);
    return 0;
}

/* The caller holds the lock, and runs OWN_BOXES boxes, which use no copy yet. A box that starts
 * after the count uses none that is outdated now. */
static void remove_outdated(const struct state *state, int cache, size_t own_boxes)
{
    AUTO_STRLIST struct strlist names = { 0 };
    struct copy_name plain, sudo;
    struct error err;
    size_t running = 0;
    if (folder_list(cache, &names) < 0 || names.count <= 1 || name_copy(false, &plain) < 0 ||
        name_copy(true, &sudo) < 0 || box_each(state, count_if_running, &running, &err) < 0 ||
        running > own_boxes)
        return;
    for (char **name = names.items; *name; name++)
        if (!text_equal(*name, LOCK) && !text_equal(*name, plain.text) &&
            !text_equal(*name, sudo.text))
            tree_remove(cache, *name);
}

static int fill_draft(int cache, bool for_sudo)
{
    AUTO(packages_free) struct packages packages = { 0 };
    TRY(packages_read(&packages));
    TRY(tree_remove(cache, DRAFT));
    AUTO_CLOSE int top = make_folders_beneath(cache, DRAFT, 0755);
    TRY(top);
    return for_sudo ? host_files_fill_sudo(top, &packages) : host_files_fill_etc(top, &packages);
}

static int build(const struct state *state, int cache, bool for_sudo, const char *name)
{
    AUTO_CLOSE int lock = file_lock(cache, LOCK);
    TRY(lock);
    if (faccessat(cache, name, F_OK, 0) == 0)
        return 0;
    remove_outdated(state, cache, 1);
    /* Every user in a box can read the copy. On the host, the state folder keeps it private. */
    mode_t mask = umask(022);
    int result = fill_draft(cache, for_sudo);
    umask(mask);
    TRY(result);
    return renameat(cache, DRAFT, cache, name) < 0 ? last_errno() : 0;
}

static int find_or_build(const struct state *state, int cache, bool for_sudo)
{
    struct copy_name name;
    TRY(name_copy(for_sudo, &name));
    int copy = open_beneath(cache, name.text, O_RDONLY | O_DIRECTORY);
    if (copy != -ENOENT)
        return copy;
    TRY(build(state, cache, for_sudo, name.text));
    return open_beneath(cache, name.text, O_RDONLY | O_DIRECTORY);
}

static int open_copy(const struct state *state, bool for_sudo, struct error *err)
{
    AUTO_CLOSE int cache = state_folder(state, CACHE_FOLDER, err);
    TRY(cache);
    int copy = find_or_build(state, cache, for_sudo);
    if (copy < 0)
        return fail(err, copy,
                    "cannot copy the files of this machine's packages to %s/" CACHE_FOLDER ": %m",
                    state->path);
    return copy;
}

int host_files_open(const struct state *state, struct error *err)
{
    return open_copy(state, true, err);
}

int host_files_describe(const struct state *state, struct root_plan *plan, struct error *err)
{
    AUTO_CLOSE int copy = open_copy(state, false, err);
    TRY(copy);
    AUTO_CLOSE int etc = open_beneath(copy, "etc", O_PATH);
    if (etc < 0)
        return fail(err, etc, "%s/" CACHE_FOLDER " is damaged: %m; remove it", state->path);
    TRY(root_plan_mount(plan, ENTRY_UNDERLAY, "/etc", etc, err));
    AUTO_STRLIST struct strlist paths = { 0 };
    if (host_paths_find(host_files_mounted, &paths) < 0)
        return fail_memory(err);
    for (size_t i = 0; i < paths.count; i++)
        TRY(system_add_path(plan, paths.items[i], err));
    return system_add_host_data(plan, err);
}

void host_files_sweep(const struct state *state)
{
    AUTO_CLOSE int cache = open_beneath(state->fd, CACHE_FOLDER, O_RDONLY | O_DIRECTORY);
    AUTO_CLOSE int lock = cache < 0 ? cache : file_lock(cache, LOCK);
    if (lock >= 0)
        remove_outdated(state, cache, 0);
}
