/* Opening the state folder, and checking its owner and its format. */
#include "host/state/state.h"
#include "lib/base/file.h"
#include "lib/base/units.h"

#include <pwd.h>
#include <sodium.h>
#include <string.h>
#include <sys/stat.h>

#define FORMAT_FILE "format"

/* Some commands that change the user, such as `sudo -E`, keep the first user's HOME. */
static bool is_other_users_home(const char *home)
{
    struct stat status;
    return stat(home, &status) == 0 && status.st_uid != geteuid() && access(home, X_OK) < 0;
}

/* Finds the three paths from the environment, and opens nothing. */
static int state_locate(struct state *state, struct error *err)
{
    const char *home = absolute_variable("HOME"), *own = getenv("CORDON_HOME");
    const struct passwd *account = home && !is_other_users_home(home) ? NULL : getpwuid(geteuid());
    if (!home && !account)
        return fail(err, -ENOENT, "cannot find your home folder; set HOME");
    home = account ? account->pw_dir : home;
    state->home = path_resolve_existing(home);
    state->config = state_xdg_folder("XDG_CONFIG_HOME", home, ".config");
    state->path = own && own[0] ? path_resolve_existing(own)
                                : state_xdg_folder("XDG_STATE_HOME", home, ".local/state");
    if (!state->home || !state->config || !state->path)
        return fail(err, -errno, "cannot find the state folder: %m; set CORDON_HOME");
    return 0;
}

static int check_format(const struct state *state, struct error *err)
{
    AUTO_BUF struct buf text = { .limit = 64 };
    int result = file_read(state->fd, FORMAT_FILE, &text);
    if (result == -ENOENT) {
        buf_printf(&text, "%d\n", STATE_FORMAT);
        result = text.failed ? text.failed
                             : file_replace(state->fd, FORMAT_FILE, text.data, text.len,
                                            SURVIVES_POWER_LOSS);
    }
    if (result < 0)
        return fail(err, result, "cannot use %s/" FORMAT_FILE ": %m", state->path);
    uint64_t format = 0;
    if (text.data)
        text.data[strcspn(text.data, "\r\n")] = '\0';
    if (parse_number(buf_text(&text), UINT32_MAX, &format) < 0 || format == 0)
        return fail(err, -EBADMSG, "%s/" FORMAT_FILE " is damaged; it should hold the number %d",
                    state->path, STATE_FORMAT);
    if (format > STATE_FORMAT)
        return fail_newer(err, "%s has format %s, so it", state->path, text.data);
    return 0;
}

int state_open(struct state *state, struct error *err)
{
    if (sodium_init() < 0)
        return fail(err, -EIO, "cannot start libsodium");
    TRY(state_locate(state, err));
    AUTO_CLOSE int root = open_exactly("/", O_PATH);
    state->fd = make_folders_beneath(root, state->path + 1, 0700);
    struct stat status;
    if (state->fd < 0 || fstat(state->fd, &status) < 0)
        return fail(err, -errno, "cannot open the state folder %s: %m; set CORDON_HOME to another",
                    state->path);
    if (status.st_uid != geteuid() || (status.st_mode & S_ISVTX))
        return fail(err, -EPERM,
                    "the state folder %s is not yours alone; set CORDON_HOME to another",
                    state->path);
    TRY(check_format(state, err));
    if ((status.st_mode & 077) && fchmod(state->fd, 0700) < 0)
        return fail(err, -errno, "cannot make %s private: %m", state->path);
    return 0;
}

int state_peek(struct state *state, struct error *err)
{
    AUTO(state_close) struct state found = STATE_INIT;
    TRY(state_locate(&found, err));
    if (access(found.path, F_OK) == 0 || errno != ENOENT)
        return state_open(state, err);
    *state = found;
    found = (struct state)STATE_INIT;
    return 0;
}

void state_close(struct state *state)
{
    close_fd(&state->fd);
    free(take_ptr(&state->path));
    free(take_ptr(&state->config));
    free(take_ptr(&state->home));
}
