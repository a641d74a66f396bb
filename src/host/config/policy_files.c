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

static int add_extended(struct policy_builder *builder, const struct node *extends, unsigned rights)
{
    for (size_t i = 0; !node_is_empty(extends) && i < (extends->text ? 1 : extends->count); i++) {
        const struct node *name = extends->text ? extends : &extends->items[i];
        if (extends->kind == NODE_MAP || name->kind != NODE_TEXT)
            return fail_at(name, builder->err, "extends is a list of profiles, as in [npm, pypi]");
        if (builder_add_profile(builder, name->text, rights) < 0)
            return node_prefix_error(name, builder->err);
    }
    return 0;
}

/* The first alternative whose secrets are all in VAULT or, if VAULT is NULL, all in POLICY. */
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

/* If no alternative is satisfied, the first is merged, so that the box asks for its secret. */
static int add_alternative(struct policy_builder *builder, const struct node *alternatives,
                           const struct source *source)
{
    if (node_is_empty(alternatives))
        return 0;
    const struct node *chosen = first_satisfied(alternatives, builder->policy, NULL);
    if (!chosen) {
        AUTO_VAULT struct vault vault = VAULT_INIT;
        /* vault_open creates a lock file, and there may be no state folder yet: see state_peek. */
        if (faccessat(builder->state->fd, VAULT_FILE, F_OK, 0) == 0)
            TRY(vault_open(builder->state, &vault, builder->err));
        chosen = first_satisfied(alternatives, NULL, &vault);
    }
    return policy_merge(builder->policy, chosen ? chosen : &alternatives->items[0], source,
                        builder->err);
}

int builder_add_document(struct policy_builder *builder, const char *path,
                         const struct node *document, unsigned rights)
{
    struct error *err = builder->err;
    if (++builder->files_read > FILES_MAX)
        return fail(err, -ELOOP, "more than %d policy files would be read; extend fewer",
                    FILES_MAX);
    /* The folder may be gone: a pinned text still applies after its project was deleted. */
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *folder = parent ? realpath(parent, NULL) : NULL;
    if (!folder && !(parent && parent[0] == '/'))
        return fail(err, -errno, "cannot find the folder of %s: %m", path);
    TRY(add_extended(builder, node_get(document, "extends"), rights));
    const struct source source = { rights, folder ?: parent, builder->state->home };
    TRY(policy_merge(builder->policy, document, &source, err));
    return add_alternative(builder, node_get(document, "one_of"), &source);
}

int builder_add_content(struct policy_builder *builder, const char *path, const struct buf *content,
                        unsigned rights)
{
    AUTO_NODE struct node document = { 0 };
    TRY(node_from_yaml(buf_text(content), content->len, path, &document, builder->err));
    return builder_add_document(builder, path, &document, rights);
}

int builder_add_file(struct policy_builder *builder, const char *path, unsigned rights)
{
    AUTO_BUF struct buf content = { 0 };
    TRY(policy_file_read(path, &content, builder->err));
    return builder_add_content(builder, path, &content, rights);
}

/* Maps the name of each profile in FOLDER to its path, unless PROFILES has that name. A profile
 * that is being read is skipped, so that the user's claude.yaml can extend Cordon's claude.yaml. */
static int list_profiles(const struct policy_builder *builder, const char *folder,
                         struct strmap *profiles)
{
    AUTO_STRLIST struct strlist files = { 0 };
    AUTO_CLOSE int dir = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int result = dir < 0 ? last_errno() : folder_list(dir, &files);
    if (result < 0 && result != -ENOENT)
        return fail(builder->err, result, "cannot list the profiles in %s: %m", folder);
    for (size_t s = 0; s < COUNT(profile_suffixes); s++) {
        for (size_t i = 0; i < files.count; i++) {
            const char *file = files.items[i];
            if (file[0] == '.' || !text_ends_with(file, profile_suffixes[s]))
                continue;
            AUTO_FREE char *name = strndup(file, strlen(file) - strlen(profile_suffixes[s]));
            AUTO_FREE char *path = path_join(folder, file);
            if (!name || !path)
                return fail_memory(builder->err);
            if (!strmap_get(profiles, name) && !strlist_has(&builder->open_profiles, path) &&
                strmap_set(profiles, name, path) < 0)
                return fail_memory(builder->err);
        }
    }
    return 0;
}

static int refuse_profile(const struct policy_builder *builder, const char *name,
                          struct strlist *names)
{
    struct error *err = builder->err;
    for (size_t i = 0; i < builder->open_profiles.count; i++) {
        const char *suffix = text_after(path_name(builder->open_profiles.items[i]), name);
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

int builder_add_profile(struct policy_builder *builder, const char *name, unsigned rights)
{
    AUTO_FREE char *shipped = installed_path(PROFILE_FOLDER, builder->err);
    TRY(shipped ? 0 : error_code(builder->err->code));
    AUTO_FREE char *own = path_join(builder->state->config, PROFILE_FOLDER);
    if (!own)
        return fail_memory(builder->err);
    AUTO_STRMAP struct strmap profiles = { 0 };
    TRY(list_profiles(builder, own, &profiles));
    TRY(list_profiles(builder, shipped, &profiles));
    const char *path = strmap_get(&profiles, name);
    if (!path)
        return refuse_profile(builder, name, &profiles.keys);

    struct policy_builder inner = { builder->state, builder->policy, .err = builder->err,
                                    .files_read = builder->files_read };
    strlist_add_all(&inner.open_profiles, builder->open_profiles.items);
    int result = strlist_add(&inner.open_profiles, path) < 0
                     ? fail_memory(builder->err)
                     : builder_add_file(&inner, path, rights | MAY_DESCRIBE_AGENT);
    strlist_free(&inner.open_profiles);
    builder->files_read = inner.files_read;
    return result;
}
