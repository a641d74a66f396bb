#include "host/config/policy_files.h"

#include "host/vault/vault_file.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"

#define FILES_MAX 256

static const char *const profile_suffixes[] = { ".yaml", ".yml" };

int policy_file_read(const char *path, struct buf *content, struct error *err)
{
    content->limit = DOCUMENT_MAX;
    int result = file_read(AT_FDCWD, path, content);
    if (result == -EMSGSIZE)
        return fail(err, result, "%s is larger than %zu MiB, so it is no policy", path,
                    DOCUMENT_MAX / MIB);
    return result < 0 ? fail(err, result, "cannot read the policy %s: %m", path) : 0;
}

static int gather_extended(struct gathering *gathering, const struct node *extends, unsigned rights)
{
    for (size_t i = 0; !node_is_empty(extends) && i < (extends->text ? 1 : extends->count); i++) {
        const struct node *name = extends->text ? extends : &extends->items[i];
        if (extends->kind == NODE_MAP || name->kind != NODE_TEXT)
            return fail_at(name, gathering->err,
                           "extends is a list of profiles, as in [npm, pypi]");
        if (gather_profile(gathering, name->text, rights) < 0)
            return node_blame(name, gathering->err);
    }
    return 0;
}

/* The first alternative whose secrets are all in the vault or, without one, in the policy. */
static const struct node *first_satisfied(const struct node *alternatives,
                                          const struct policy *policy, const struct vault *vault)
{
    for (size_t i = 0; i < alternatives->count; i++) {
        const struct node *secrets = node_get(&alternatives->items[i], "secrets");
        bool satisfied = vault || !node_is_empty(secrets);
        for (size_t j = 0; secrets && j < secrets->count; j++) {
            const char *name = secrets->items[j].key;
            satisfied &= vault ? !!vault_find(vault, name, NULL) : !!policy_secret(policy, name);
        }
        if (satisfied)
            return &alternatives->items[i];
    }
    return NULL;
}

/* With none to be had, the first is merged, so that the box's start asks for its secret. */
static int gather_alternative(struct gathering *gathering, const struct node *alternatives,
                              const struct source *source)
{
    if (node_is_empty(alternatives))
        return 0;
    const struct node *chosen = first_satisfied(alternatives, gathering->policy, NULL);
    if (!chosen) {
        AUTO_VAULT struct vault vault = VAULT_INIT;
        /* Opening makes a lock file, and there may be no state yet: see state_peek. */
        if (faccessat(gathering->state->fd, VAULT_FILE, F_OK, 0) == 0)
            TRY(vault_open(gathering->state, &vault, gathering->err));
        chosen = first_satisfied(alternatives, NULL, &vault);
    }
    return policy_merge(gathering->policy, chosen ? chosen : &alternatives->items[0], source,
                        gathering->err);
}

int gather_document(struct gathering *gathering, const char *path, const struct node *document,
                    unsigned rights)
{
    struct error *err = gathering->err;
    if (++gathering->files_read > FILES_MAX)
        return fail(err, -ELOOP, "more than %d policy files would be read; extend fewer",
                    FILES_MAX);
    /* A pinned text outlasts its project's folder. */
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *folder = parent ? realpath(parent, NULL) : NULL;
    if (!folder && !(parent && parent[0] == '/'))
        return fail(err, -errno, "cannot find the folder of %s: %m", path);
    TRY(gather_extended(gathering, node_get(document, "extends"), rights));
    const struct source source = { rights, folder ?: parent, gathering->state->home };
    TRY(policy_merge(gathering->policy, document, &source, err));
    return gather_alternative(gathering, node_get(document, "one_of"), &source);
}

int gather_content(struct gathering *gathering, const char *path, const struct buf *content,
                   unsigned rights)
{
    AUTO_NODE struct node document = { 0 };
    TRY(node_from_yaml(buf_text(content), content->len, path, &document, gathering->err));
    return gather_document(gathering, path, &document, rights);
}

int gather_file(struct gathering *gathering, const char *path, unsigned rights)
{
    AUTO_BUF struct buf content = { 0 };
    TRY(policy_file_read(path, &content, gathering->err));
    return gather_content(gathering, path, &content, rights);
}

/* Adds the path of each profile in FOLDER that PROFILES lacks, by name. One that is being read is
 * passed over, so that the user's claude.yaml can extend Cordon's. */
static int list_profiles(const struct gathering *gathering, const char *folder,
                         struct strmap *profiles)
{
    AUTO_STRLIST struct strlist files = { 0 };
    AUTO_CLOSE int dir = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int result = dir < 0 ? last_errno() : folder_list(dir, &files);
    if (result < 0 && result != -ENOENT)
        return fail(gathering->err, result, "cannot list the profiles in %s: %m", folder);
    for (size_t s = 0; s < COUNT(profile_suffixes); s++) {
        for (size_t i = 0; i < files.count; i++) {
            const char *file = files.items[i];
            if (file[0] == '.' || !text_ends_with(file, profile_suffixes[s]))
                continue;
            AUTO_FREE char *name = strndup(file, strlen(file) - strlen(profile_suffixes[s]));
            AUTO_FREE char *path = path_join(folder, file);
            if (!name || !path)
                return fail_memory(gathering->err);
            if (!strmap_get(profiles, name) && !strlist_has(&gathering->open_profiles, path) &&
                strmap_set(profiles, name, path) < 0)
                return fail_memory(gathering->err);
        }
    }
    return 0;
}

static int refuse_profile(const struct gathering *gathering, const char *name,
                          struct strlist *names)
{
    struct error *err = gathering->err;
    for (size_t i = 0; i < gathering->open_profiles.count; i++) {
        const char *suffix = text_after(path_name(gathering->open_profiles.items[i]), name);
        if (suffix && suffix[0] == '.')
            return fail(err, -ELOOP, "the profile '%s' extends itself; break the circle", name);
    }
    if (strchr(name, '/') || strstr(name, ".y"))
        return fail(err, -ENOENT, "'%s' is not a profile's name; give a file with --policy", name);
    struct suggestion suggestion = { .typed = name };
    AUTO_BUF struct buf known = { 0 };
    strlist_sort(names);
    for (size_t i = 0; i < names->count; i++) {
        suggestion_consider(&suggestion, names->items[i]);
        buf_printf(&known, "%s%s", i ? ", " : "", names->items[i]);
    }
    if (suggestion.best)
        return fail(err, -ENOENT, "unknown profile '%s'; did you mean '%s'?", name,
                    suggestion.best);
    return fail(err, -ENOENT, "unknown profile '%s'; the profiles are %s", name, buf_text(&known));
}

int gather_profile(struct gathering *gathering, const char *name, unsigned rights)
{
    AUTO_FREE char *shipped = installed_path(PROFILE_FOLDER, gathering->err);
    TRY(shipped ? 0 : error_code(gathering->err->code));
    AUTO_FREE char *own = path_join(gathering->state->config, PROFILE_FOLDER);
    if (!own)
        return fail_memory(gathering->err);
    AUTO_STRMAP struct strmap profiles = { 0 };
    TRY(list_profiles(gathering, own, &profiles));
    TRY(list_profiles(gathering, shipped, &profiles));
    const char *path = strmap_get(&profiles, name);
    if (!path)
        return refuse_profile(gathering, name, &profiles.keys);

    struct gathering inner = { gathering->state, gathering->policy, .err = gathering->err,
                               .files_read = gathering->files_read };
    strlist_add_all(&inner.open_profiles, gathering->open_profiles.items);
    int result = strlist_add(&inner.open_profiles, path) < 0
                     ? fail_memory(gathering->err)
                     : gather_file(&inner, path, rights | MAY_DESCRIBE_AGENT);
    strlist_free(&inner.open_profiles);
    gathering->files_read = inner.files_read;
    return result;
}
