#include "host/tiers/system.h"

#include "lib/base/path.h"
#include "lib/base/text.h"

#include <limits.h>
#include <sys/stat.h>

const char *const system_data_folders[] = {
    "/var/lib/aspell",    "/var/lib/ghc",   "/var/lib/ispell",
    "/var/lib/sgml-base", "/var/lib/texmf", NULL,
};

int system_add_path(struct root_plan *plan, const char *path, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)))
        return 0;
    return root_plan_mount(plan, ENTRY_SYSTEM, path, fd, err);
}

int system_add_host(struct root_plan *plan, struct error *err)
{
    /* Links into /usr on most systems, and folders on the rest. */
    static const char *const tops[] = {
        "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
    };
    for (size_t i = 0; i < COUNT(tops); i++) {
        char target[PATH_MAX] = { 0 };
        if (readlink(tops[i], target, sizeof target - 1) > 0)
            TRY(root_plan_make(plan, ENTRY_LINK, tops[i], target, err));
        else
            TRY(system_add_path(plan, tops[i], err));
    }
    return 0;
}

int system_add_host_data(struct root_plan *plan, struct error *err)
{
    for (const char *const *path = system_data_folders; *path; path++)
        TRY(system_add_path(plan, *path, err));
    return system_add_path(plan, "/var/lib/dpkg", err);
}

int system_mask_private(const struct state *state, const struct box *box, struct root_plan *system,
                        struct error *err)
{
    const char *const private[] = { state->path, state->config, state->home, box->workspace };
    for (size_t i = 0, tops = system->count; i < tops; i++)
        for (size_t j = 0; j < COUNT(private); j++)
            if (path_within(private[j], system -> entries[i].target))
                TRY(root_plan_make(system, ENTRY_MASK, private[j], NULL, err));
    return 0;
}

int system_open_image(const struct state *state, const struct box *box, const char *name,
                      struct error *err)
{
    AUTO_FREE char *path = text_format(IMAGES_FOLDER "/%s/%s", box->image, name);
    int fd = path ? open_beneath(state->fd, path, O_RDONLY) : -ENOMEM;
    if (fd < 0)
        return fail(err, fd, "cannot open the box's image, %s/%s: %m; give --image again",
                    state->path, path ? path : "");
    return fd;
}
