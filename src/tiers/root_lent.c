/* The policy's `read` paths, less the credentials that are known to lie in such places. */
#include "base/path.h"
#include "base/text.h"
#include "link/control.h"
#include "tiers/root.h"

#include <sys/stat.h>

/* As they lie in a home folder. Each is also looked for in a read path that bears the name of one
 * of its folders, or that stands in for the home folder. */
static const char *const credentials[] = {
    ".aws/credentials",
    ".aws/sso",
    ".azure",
    ".bundle/config",
    ".cache/huggingface/token",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".claude.json",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".composer/auth.json",
    ".config/composer/auth.json",
    ".config/containers/auth.json",
    ".config/gcloud",
    ".config/gh/hosts.yml",
    ".config/git/credentials",
    ".config/github-copilot",
    ".config/glab-cli",
    ".config/pypoetry/auth.toml",
    ".config/rclone/rclone.conf",
    ".docker/config.json",
    ".gem/credentials",
    ".gemini/.env",
    ".gemini/oauth_creds.json",
    ".git-credentials",
    ".gnupg",
    ".gradle/gradle.properties",
    ".kube/config",
    ".local/share/gem/credentials",
    ".local/share/keyrings",
    ".local/share/opencode/auth.json",
    ".m2/settings-security.xml",
    ".m2/settings.xml",
    ".netrc",
    ".npmrc",
    ".password-store",
    ".pgpass",
    ".pypirc",
    ".ssh",
    ".ssh/id_ecdsa",
    ".ssh/id_ed25519",
    ".ssh/id_rsa",
    ".terraform.d/credentials.tfrc.json",
    ".vault-token",
};

/* A credential file may be a link into another read path, so it is hidden where it really lies. One
 * that the policy names itself is lent. */
static int hide(int folder, const char *folder_path, const char *name, const struct strlist *lent,
                struct root_plan *plan, struct error *err)
{
    if (faccessat(folder, name, F_OK, 0) < 0)
        return 0;
    AUTO_FREE char *path = path_join(folder_path, name);
    AUTO_FREE char *real = path ? realpath(path, NULL) : NULL;
    if (!real)
        return fail(err, -errno, "cannot hide %s in %s: %m", name, folder_path);
    bool is_seen = false;
    for (size_t i = 0; i < lent->count; i++) {
        if (path_within(lent->items[i], real))
            return 0;
        is_seen |= path_within(real, lent->items[i]) != NULL;
    }
    return is_seen ? root_plan_make(plan, ENTRY_MASK, real, NULL, err) : 0;
}

/* What follows the folder NAME in PATH, or NULL. A leading dot makes no difference. */
static const char *after_folder(const char *path, const char *name)
{
    name += name[0] == '.';
    for (const char *part = path, *slash; (slash = strchr(part, '/')); part = slash + 1)
        if (text_after(part + (part[0] == '.'), name) == slash)
            return slash + 1;
    return NULL;
}

static int hide_credentials_in(const char *path, const struct strlist *lent, struct root_plan *plan,
                               struct error *err)
{
    AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (size_t i = 0; folder >= 0 && i < COUNT(credentials); i++) {
        const char *rest = after_folder(credentials[i], path_name(path));
        TRY(hide(folder, path, rest ? rest : credentials[i], lent, plan, err));
    }
    return 0;
}

static int lend_path(const struct state *state, const struct box *box, const char *path,
                     struct strlist *lent, struct root_plan *plan, struct error *err)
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
    if (strlist_has(lent, real) || text_equal(real, box->workspace))
        return 0;
    TRY(root_plan_mount(plan, ENTRY_LENT, real, fd, err));
    return strlist_add(lent, real) < 0 ? fail_memory(err) : 0;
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

int root_describe_lent(const struct state *state, const struct box *box,
                       const struct policy *policy, const struct lent_programs *programs,
                       struct root_plan *plan, struct error *err)
{
    AUTO_STRLIST struct strlist lent = { 0 };
    for (size_t i = 0; i < policy->read.count; i++)
        TRY(lend_path(state, box, policy->read.items[i], &lent, plan, err));
    for (size_t i = 0; i < programs->read.count; i++)
        TRY(lend_path(state, box, programs->read.items[i], &lent, plan, err));
    TRY(link_programs(&programs->links, plan, err));
    for (size_t i = 0; i < lent.count; i++)
        TRY(hide_credentials_in(lent.items[i], &lent, plan, err));
    return lent.count > 0 ? hide_credentials_in(state->home, &lent, plan, err) : 0;
}
