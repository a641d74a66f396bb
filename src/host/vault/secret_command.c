#include "host/vault/secret_command.h"

#include "host/vault/secret_text.h"
#include "lib/base/child.h"
#include "lib/base/file.h"
#include "lib/base/path.h"

#include <string.h>
#include <sys/stat.h>

/* What password managers need to find their agent. The rest of the environment is left out, because
 * a shell in a project often has PATH, PYTHONPATH and the like pointing into that project. */
static const char *const passed_variables[] = {
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "GNUPGHOME",
    "LANG",
    "LOGNAME",
    "PASSWORD_STORE_DIR",
    "SSH_AUTH_SOCK",
    "USER",
    "XAUTHORITY",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR",
    "WAYLAND_DISPLAY",
};

int secret_command_check(const struct state *state, const struct strlist *command,
                         const char *workspace, struct error *err)
{
    const char *program = command->items[0];
    struct stat status;
    if (program[0] != '/')
        return fail(err, -EINVAL, "--command needs an absolute path; `command -v %s` prints it",
                    program);
    if (stat(program, &status) < 0 || access(program, X_OK) < 0)
        return fail(err, -ENOEXEC, "cannot run %s: %s", program, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return fail(err, -ENOEXEC, "cannot run %s: it is not a file", program);
    /* The arguments are checked too: in `/bin/sh SCRIPT`, the script is the program. */
    for (size_t i = 0; i < command->count; i++) {
        AUTO_FREE char *path = path_join(state->home, command->items[i]);
        if (!path)
            return fail_memory(err);
        bool in_state = file_passes_through(path, state->path);
        if (in_state || (workspace && file_passes_through(path, workspace)))
            return fail(err, -EPERM,
                        "%s lies in %s, where an agent's changes arrive; move it out, and set the "
                        "secret again",
                        path, in_state ? "Cordon's state folder" : "the workspace");
    }
    return 0;
}

static int enter_folder(void *folder, struct error *err)
{
    if (chdir(folder) < 0 && chdir("/") < 0)
        return fail(err, -errno, "cannot leave the current folder: %m");
    return 0;
}

static int make_environment(const struct state *state, struct strlist *environment)
{
    strlist_addf(environment, "HOME=%s", state->home);
    strlist_add(environment, "PATH=/usr/local/bin:/usr/bin:/bin");
    for (size_t i = 0; i < COUNT(passed_variables); i++) {
        const char *value = getenv(passed_variables[i]);
        if (value)
            strlist_addf(environment, "%s=%s", passed_variables[i], value);
    }
    return environment->failed;
}

int secret_command_run(const struct state *state, const struct strlist *command, struct buf *value,
                       struct error *err)
{
    AUTO_STRLIST struct strlist environment = { 0 };
    if (make_environment(state, &environment) < 0)
        return fail_memory(err);
    /* Standard error is dropped: it may quote the secret, and our errors can reach the box. */
    const struct spawn how = {
        .path = command->items[0],
        .argv = command->items,
        .envp = environment.items,
        .own_session = true,
        .prepare = enter_folder,
        .context = state->home,
    };
    int code = child_run(&how, value, COMMAND_TIME_LIMIT_S * 1000, err);
    if (code == -ETIMEDOUT)
        return fail(err, code, "%s gave no answer in %d seconds; unlock it first if it asks",
                    how.path, COMMAND_TIME_LIMIT_S);
    if (code > 0)
        return fail(err, -EIO, "%s exited with %d; run it yourself to see why", how.path, code);
    if (code < 0 && !value->failed)
        return -EIO;
    return secret_text_clean(value, err) < 0 ? fail_within(err, "from %s", how.path) : 0;
}
