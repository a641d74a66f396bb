#include "host/state/state.h"

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <limits.h>
#include <sys/stat.h>

char *path_resolve_existing(const char *path)
{
    char front[PATH_MAX];
    if (!path || text_copy(front, sizeof front, path) < 0)
        return NULL;
    for (;;) {
        AUTO_FREE char *resolved = realpath(front[0] ? front : path[0] == '/' ? "/" : ".", NULL);
        const char *rest = path + strlen(front);
        if (resolved || !front[0])
            return resolved ? path_join(resolved, rest + strspn(rest, "/")) : NULL;
        char *slash = strrchr(front, '/');
        *(slash ? slash : front) = '\0';
    }
}

const char *absolute_variable(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] == '/' ? value : NULL;
}

char *state_xdg_folder(const char *variable, const char *home, const char *usual)
{
    const char *base = absolute_variable(variable);
    AUTO_FREE char *path =
        base ? path_join(base, "cordon") : text_format("%s/%s/cordon", home, usual);
    return path_resolve_existing(path);
}

int state_folder(const struct state *state, const char *path, struct error *err)
{
    int fd = make_folders_beneath(state->fd, path, 0700);
    return fd < 0 ? fail(err, fd, "cannot open %s/%s: %m", state->path, path) : fd;
}

static bool overlap(const char *one, const char *other)
{
    return path_within(one, other) || path_within(other, one);
}

/* Even while a variable names another state folder, the default folders may hold a vault. */
static bool overlaps_usual_state(const struct state *state, const char *path)
{
    static const char *const variables[] = { "XDG_STATE_HOME", "" };
    for (size_t i = 0; i < COUNT(variables); i++) {
        AUTO_FREE char *usual = state_xdg_folder(variables[i], state->home, ".local/state");
        if (!usual || (overlap(path, usual) && access(usual, F_OK) == 0))
            return true;
    }
    return false;
}

static const char *why_not_shareable(const struct state *state, const char *path)
{
    static const char *const live[] = { "/proc", "/sys", "/dev", "/run" };
    if (text_equal(path, "/"))
        return "it is the whole file system";
    if (path_within(state->home, path))
        return "it would expose your whole home folder";
    for (size_t i = 0; i < COUNT(live); i++)
        if (path_within(path, live[i]))
            return "/proc, /sys, /dev and /run hold the host's live state";
    if (overlap(path, state->path) || overlaps_usual_state(state, path))
        return "it lies in or above Cordon's state folder";
    if (overlap(path, state->config))
        return "it lies in or above Cordon's configuration";
    return NULL;
}

int state_open_shareable(const struct state *state, const char *path, const char *purpose,
                         char **resolved, struct error *err)
{
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real)
        return fail(err, -errno, "cannot use %s as the %s: %m", path, purpose);
    const char *why = why_not_shareable(state, real);
    if (why)
        return fail(err, -EPERM, "%s is refused as the %s: %s; name a narrower folder", real,
                    purpose, why);
    /* This open follows no link, so it opens exactly the path that was checked. */
    int fd = open_exactly(real, O_PATH);
    if (fd < 0)
        return fail(err, fd, "cannot open %s as the %s: %m", real, purpose);
    *resolved = take_ptr(&real);
    return fd;
}
