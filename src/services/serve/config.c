#include "services/serve/config.h"

#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "services/serve/delegate.h"

#include <sodium.h>
#include <sys/stat.h>

void offer_close(struct offer *offer)
{
    policy_flags_free(&offer->flags);
    strlist_free(&offer->run_options);
    strlist_free(&offer->workspaces);
    free(offer->blank);
    state_close(&offer->state);
}

/* Makes each path that follows PREFIX in LIST absolute. */
static int anchor_paths(struct strlist *list, const char *prefix, struct error *err)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    for (size_t i = 0; i < list->count; i++) {
        const char *path = text_after(list->items[i], prefix);
        if (!path || !path[0] || strchr("/~", path[0]))
            continue;
        char *anchored = here ? text_format("%s%s/%s", prefix, here, path) : NULL;
        if (!anchored)
            return fail(err, -ENOENT, "cannot tell where %s is; give its whole path", path);
        free(list->items[i]);
        list->items[i] = anchored;
    }
    return 0;
}

static void spell_option(const struct option_spec *option, const void *field, struct strlist *out)
{
    const struct strlist *list = field;
    if (option->kind == OPTION_FLAG && *(const bool *)field)
        strlist_addf(out, "--%s", option->name);
    if (option->kind == OPTION_TEXT && *(const char *const *)field)
        strlist_addf(out, "--%s=%s", option->name, *(const char *const *)field);
    for (size_t i = 0; option->kind == OPTION_LIST && i < list->count; i++)
        strlist_addf(out, "--%s=%s", option->name, list->items[i]);
}

static int spell_options(const struct policy_flags *flags, struct strlist *out, struct error *err)
{
    for (size_t i = 0; i < flags->sources.count; i++)
        strlist_addf(out, "--%s", flags->sources.items[i]);
    for (const struct option_spec *option = policy_options; option->name; option++)
        spell_option(option, (const char *)flags + option->offset, out);
    return out->failed ? fail_memory(err) : 0;
}

static int add_workspace(struct offer *offer, const char *path, struct error *err)
{
    AUTO_FREE char *resolved = NULL;
    AUTO_CLOSE int fd = state_open_shareable(&offer->state, path, "workspace", &resolved, err);
    TRY(fd);
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISDIR(status.st_mode))
        return fail(err, -ENOTDIR, "the workspace %s is not a folder", resolved);
    return strlist_add(&offer->workspaces, resolved) < 0 ? fail_memory(err) : 0;
}

/* The usual place will not do for someone whose own home or state lies there. */
static int choose_blank(struct offer *offer, struct error *err)
{
    AUTO_FREE char *resolved = NULL;
    AUTO_CLOSE int fd =
        state_open_shareable(&offer->state, BLANK_WORKSPACE, "workspace", &resolved, err);
    offer->blank = fd == -ENOENT ? strdup(BLANK_WORKSPACE)
                   : fd >= 0     ? take_ptr(&resolved)
                                 : path_join(offer->state.home, "workspace");
    return offer->blank ? 0 : fail_memory(err);
}

/* A child merges the policy, because a profile's `one_of` and a granted secret open the vault. */
static int ask_for_policy(const struct offer *offer, const char *workspace, struct policy *policy,
                          struct error *err)
{
    AUTO_STRLIST struct strlist words = { 0 };
    strlist_add_all(&words, WORDS("policy", "show", "--json"));
    strlist_add_all(&words, offer->run_options.items);
    if (strlist_addf(&words, "--workspace=%s", workspace) < 0)
        return fail_memory(err);
    AUTO_JSON *shown = NULL;
    TRY(cordon_ask(words.items, &shown, err));
    return policy_from_json(shown, policy, err);
}

int offer_policy(const struct offer *offer, const char *workspace, struct policy *policy,
                 struct error *err)
{
    /* `policy show` needs a folder that exists, and the root is no project. */
    if (!workspace)
        workspace = access(offer->blank, F_OK) == 0 ? offer->blank : "/";
    if (ask_for_policy(offer, workspace, policy, err) == 0)
        return 0;
    /* Whatever it was, it is not the client's fault. */
    err->code = -EIO;
    return -EIO;
}

/* Passes on the child's notices, such as that a project's file is not trusted. */
static int check_policy(const struct offer *offer, const char *workspace, struct error *err)
{
    AUTO(policy_free) struct policy policy = { 0 };
    err->text[0] = '\0';
    TRY(offer_policy(offer, workspace, &policy, err));
    if (err->text[0])
        say("%s", err->text);
    return 0;
}

int offer_open(struct offer *offer, const struct strlist *workspaces, struct error *err)
{
    offer->instance = 1 + randombytes_uniform(UINT32_MAX);
    TRY(state_open(&offer->state, err));
    for (size_t i = 0; i < workspaces->count; i++)
        TRY(add_workspace(offer, workspaces->items[i], err));
    TRY(choose_blank(offer, err));
    TRY(anchor_paths(&offer->flags.sources, "policy=", err));
    TRY(anchor_paths(&offer->flags.read, "", err));
    TRY(spell_options(&offer->flags, &offer->run_options, err));
    if (setenv("CORDON_HOME", offer->state.path, true) < 0 || chdir("/") < 0)
        return fail(err, -errno, "cannot leave the current folder: %m");
    for (size_t i = 0; i < offer->workspaces.count; i++)
        TRY(check_policy(offer, offer->workspaces.items[i], err));
    return check_policy(offer, NULL, err);
}
