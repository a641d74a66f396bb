#include "services/serve/config.h"

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "services/serve/delegate.h"

#include <sodium.h>
#include <sys/stat.h>

void serve_config_close(struct serve_config *config)
{
    policy_flags_free(&config->flags);
    strlist_free(&config->run_options);
    strlist_free(&config->workspaces);
    free(config->empty_workspace);
    state_close(&config->state);
}

/* Makes each path that follows PREFIX in LIST absolute. */
static int make_paths_absolute(struct strlist *list, const char *prefix, struct error *err)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    for (size_t i = 0; i < list->count; i++) {
        const char *path = text_after(list->items[i], prefix);
        if (!path || !path[0] || strchr("/~", path[0]))
            continue;
        char *absolute = here ? text_format("%s%s/%s", prefix, here, path) : NULL;
        if (!absolute)
            return fail(err, -ENOENT, "cannot tell where %s is; give its whole path", path);
        free(list->items[i]);
        list->items[i] = absolute;
    }
    return 0;
}

static void format_option(const struct option_spec *option, const void *field, struct strlist *out)
{
    const struct strlist *list = field;
    if (option->kind == OPTION_FLAG && *(const bool *)field)
        strlist_addf(out, "--%s", option->name);
    if (option->kind == OPTION_TEXT && *(const char *const *)field)
        strlist_addf(out, "--%s=%s", option->name, *(const char *const *)field);
    for (size_t i = 0; option->kind == OPTION_LIST && i < list->count; i++)
        strlist_addf(out, "--%s=%s", option->name, list->items[i]);
}

static int format_options(const struct policy_flags *flags, struct strlist *out, struct error *err)
{
    for (size_t i = 0; i < flags->sources.count; i++)
        strlist_addf(out, "--%s", flags->sources.items[i]);
    for (const struct option_spec *option = policy_options; option->name; option++)
        format_option(option, (const char *)flags + option->offset, out);
    return out->failed ? fail_memory(err) : 0;
}

static int add_workspace(struct serve_config *config, const char *path, struct error *err)
{
    AUTO_FREE char *resolved = NULL;
    AUTO_CLOSE int fd = state_open_shareable(&config->state, path, "workspace", &resolved, err);
    TRY(fd);
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISDIR(status.st_mode))
        return fail(err, -ENOTDIR, "the workspace %s is not a folder", resolved);
    return strlist_add(&config->workspaces, resolved) < 0 ? fail_memory(err) : 0;
}

/* EMPTY_WORKSPACE cannot be used if the owner's home or state folder lies there. */
static int choose_empty_workspace(struct serve_config *config, struct error *err)
{
    AUTO_FREE char *resolved = NULL;
    AUTO_CLOSE int fd =
        state_open_shareable(&config->state, EMPTY_WORKSPACE, "workspace", &resolved, err);
    config->empty_workspace = fd == -ENOENT ? strdup(EMPTY_WORKSPACE)
                              : fd >= 0     ? take_ptr(&resolved)
                                            : path_join(config->state.home, "workspace");
    return config->empty_workspace ? 0 : fail_memory(err);
}

/* A child merges the policy, because a profile's `one_of` and a granted secret open the vault.
 * NOTICES becomes the child's standard error. */
static int ask_for_policy(const struct serve_config *config, const char *workspace, int notices,
                          struct policy *policy, struct error *err)
{
    /* `policy show` needs a folder that exists, and the root is no project. */
    if (!workspace)
        workspace = access(config->empty_workspace, F_OK) == 0 ? config->empty_workspace : "/";
    AUTO_STRLIST struct strlist args = { 0 };
    strlist_add_all(&args, WORDS("policy", "show", "--json"));
    strlist_add_all(&args, config->run_options.items);
    if (strlist_addf(&args, "--workspace=%s", workspace) < 0)
        return fail_memory(err);
    AUTO_JSON *shown = NULL;
    TRY(cordon_ask(args.items, (const int[]){ notices, -1, -1 }, &shown, err));
    return policy_from_json(shown, policy, err);
}

int serve_config_policy(const struct serve_config *config, const char *workspace,
                        struct policy *policy, struct error *err)
{
    if (ask_for_policy(config, workspace, -1, policy, err) == 0)
        return 0;
    /* No failure here is the client's fault, so the HTTP status must be 500. */
    err->code = -EIO;
    return -EIO;
}

/* Passes on the child's notices, such as that a project's file is not trusted. They wait in a file
 * until the child has succeeded, or the reason for a failure would be printed twice. */
static int check_policy(const struct serve_config *config, const char *workspace, struct error *err)
{
    AUTO(policy_free) struct policy policy = { 0 };
    AUTO_CLOSE int notices = fd_from_bytes("", 0);
    if (notices < 0)
        return fail(err, notices, "cannot check the policy: %m");
    TRY(ask_for_policy(config, workspace, notices, &policy, err));
    AUTO_BUF struct buf text = { 0 };
    file_read(AT_FDCWD, fd_path(notices).text, &text);
    fd_write_all(STDERR_FILENO, text.data, text.len);
    return 0;
}

int serve_config_open(struct serve_config *config, const struct strlist *workspaces,
                      struct error *err)
{
    config->instance = 1 + randombytes_uniform(UINT32_MAX);
    TRY(state_open(&config->state, err));
    for (size_t i = 0; i < workspaces->count; i++)
        TRY(add_workspace(config, workspaces->items[i], err));
    TRY(choose_empty_workspace(config, err));
    TRY(make_paths_absolute(&config->flags.sources, "policy=", err));
    TRY(make_paths_absolute(&config->flags.read, "", err));
    TRY(format_options(&config->flags, &config->run_options, err));
    if (setenv("CORDON_HOME", config->state.path, true) < 0 || chdir("/") < 0)
        return fail(err, -errno, "cannot leave the current folder: %m");
    for (size_t i = 0; i < config->workspaces.count; i++)
        TRY(check_policy(config, config->workspaces.items[i], err));
    return check_policy(config, NULL, err);
}
