#include "lib/policy/credentials.h"

#include "lib/base/path.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <pthread.h>

/* The first row that matches decides. */
const struct credential credentials[] = {
    /* Variables */
    { ".env", IS_SECRET, true },
    { ".env[!a-z]*", IS_SECRET, true },
    { "#.env*", IS_SECRET },
    { ".envs", IS_SECRET_FOLDER },
    { ".flaskenv", IF_SECRET_LINE },
    { ".envrc", IS_SECRET, true },
    { ".envrc.*", IS_SECRET, true },
    { "*.env", IS_SECRET, true },
    { "*.env.local", IS_SECRET },
    { ".dev.vars*", IS_SECRET, true },
    { ".secret", IS_SECRET },
    { ".secrets", IS_SECRET },
    { ".secrets.*", IS_SECRET },
    { "local.settings.json", IS_SECRET },
    { "secrets.json", IS_SECRET },
    { "secrets.properties", IS_SECRET },
    { "secrets.toml", IS_SECRET },
    { "secrets.y*ml", IS_SECRET },
    { "mise.local.toml", HAS_SECRET_LINES },
    { ".mise.local.toml", HAS_SECRET_LINES },
    /* Package managers and builds */
    { ".npmrc", HAS_SECRET_LINES, true },
    { ".yarnrc", HAS_SECRET_LINES, true },
    { ".yarnrc.yml", HAS_SECRET_LINES, true },
    { ".bundle/config", HAS_SECRET_LINES },
    { ".condarc", HAS_SECRET_LINES },
    { "bunfig.toml", HAS_SECRET_LINES },
    { "gradle.properties", HAS_SECRET_LINES },
    { "local.properties", HAS_SECRET_LINES },
    { "pip.conf", HAS_SECRET_LINES },
    { "pip.ini", HAS_SECRET_LINES },
    { ".cargo/config", HAS_SECRET_LINES },
    { ".cargo/config.toml", HAS_SECRET_LINES },
    { "uv.toml", HAS_SECRET_LINES },
    { "nuget.config", IF_HAS_KEY },
    { ".pypirc", IS_SECRET, true },
    { ".cargo/credentials", IS_SECRET },
    { ".cargo/credentials.toml", IS_SECRET },
    { ".composer/auth.json", IS_SECRET },
    { ".config/composer/auth.json", IS_SECRET },
    { ".config/pypoetry/auth.toml", IS_SECRET },
    { ".gem/credentials", IS_SECRET },
    { ".local/share/gem/credentials", IS_SECRET },
    { ".m2/settings-security.xml", IS_SECRET },
    { ".m2/settings.xml", IS_SECRET },
    { ".sentryclirc", IS_SECRET },
    { "sentry.properties", HAS_SECRET_LINES },
    /* Logins */
    { ".netrc", IS_SECRET, true },
    { "_netrc", IS_SECRET },
    { ".git-credentials", IS_SECRET, true },
    { ".gitconfig", HAS_SECRET_LINES },
    { ".config/git/credentials", IS_SECRET },
    { ".config/gh/hosts.yml", IS_SECRET },
    { ".config/glab-cli", IS_SECRET_FOLDER },
    { ".htpasswd", IS_SECRET },
    { ".my.cnf", IS_SECRET },
    { ".pgpass", IS_SECRET },
    { ".password-store", IS_SECRET_FOLDER },
    { "*.keyring", IS_SECRET },
    { "*.kdbx", IS_SECRET },
    /* Clouds and infrastructure */
    { "*.tfstate", IS_SECRET, true },
    { "*.tfstate.*", IS_SECRET, true },
    { "*.tfvars", IS_SECRET, true },
    { "*.tfvars.json", IS_SECRET, true },
    { "*tfplan", IS_SECRET },
    { ".terraformrc", IF_SECRET_LINE },
    { ".terraform.d/credentials.tfrc.json", IS_SECRET },
    { ".aws/credentials", IS_SECRET },
    { ".aws/sso", IS_SECRET_FOLDER },
    { ".azure", IS_SECRET_FOLDER },
    { ".boto", IS_SECRET },
    { ".s3cfg", IS_SECRET },
    { ".config/gcloud", IS_SECRET_FOLDER },
    { ".config/rclone/rclone.conf", IS_SECRET },
    { ".config/containers/auth.json", IS_SECRET },
    { ".docker/config.json", IS_SECRET },
    { ".kube/config", IS_SECRET },
    { "*kubeconfig", IS_SECRET },
    { "kubeconfig.y*ml", IS_SECRET },
    { ".vault-token", IS_SECRET },
    { ".vault[_-]pass*", IS_SECRET },
    { "*accesskeys.csv", IS_SECRET },
    { "client_secret*.json", IS_SECRET },
    { "service[_-]account.json", IS_SECRET },
    { "serviceaccount*key.json", IS_SECRET },
    /* Agents and models */
    { ".cache/huggingface/token", IS_SECRET },
    { ".cache/huggingface/stored_tokens", IS_SECRET },
    { ".claude.json", IS_SECRET },
    { ".claude/.credentials.json", IS_SECRET },
    { ".claude/settings*.json", IF_SECRET_LINE },
    { ".gemini/settings.json", IF_SECRET_LINE },
    { "opencode.json*", IF_SECRET_LINE },
    { ".codex/auth.json", IS_SECRET },
    { ".config/github-copilot", IS_SECRET_FOLDER },
    { ".gemini/.env", IS_SECRET },
    { ".gemini/oauth_creds.json", IS_SECRET },
    { ".local/share/opencode/auth.json", IS_SECRET },
    { ".mcp.json", IF_SECRET_LINE },
    { "mcp.json", IF_SECRET_LINE },
    { "mcp_config.json", IF_SECRET_LINE },
    /* Keys */
    { ".gnupg", IS_SECRET_FOLDER },
    { ".ssh", IS_SECRET_FOLDER },
    { ".ssh/id_ecdsa", IS_SECRET },
    { ".ssh/id_ed25519", IS_SECRET },
    { ".ssh/id_rsa", IS_SECRET },
    { "id_dsa", IS_SECRET },
    { "id_ecdsa", IS_SECRET },
    { "id_ed25519", IS_SECRET },
    { "id_rsa", IS_SECRET },
    { "master.key", IS_SECRET },
    { "credentials/*.key", IS_SECRET },
    { "key.properties", IS_SECRET },
    { "keystore.properties", IS_SECRET },
    { "*.jks", IS_SECRET },
    { "*.keystore", IS_SECRET },
    { "*.p12", IS_SECRET },
    { "*.pfx", IS_SECRET },
    { "*.ppk", IS_SECRET },
    { "*.asc", IF_HAS_KEY },
    { "*.crt", IF_HAS_KEY },
    { "*.key", IF_HAS_KEY },
    { "*.ovpn", IF_HAS_KEY },
    { "*.p8", IF_HAS_KEY },
    { "*.pem", IF_HAS_KEY },
    { "*key", IF_HAS_KEY },
    { "auth.json", IF_HAS_KEY },
    { "*credentials.json", IF_HAS_KEY },
    { "*key.json", IF_HAS_KEY },
    { "token.json", IF_HAS_KEY },
    { "*.json", IF_IS_KEY },
    { "*.pem.*", IF_IS_KEY },
    { "*key*", IF_IS_KEY },
    { "*priv*", IF_IS_KEY },
    { "id_*", IF_IS_KEY },
    { "*.txt", IF_IS_KEY },
    { 0 },
};

const struct credential credential_in_folder = { "*", IS_SECRET };
const struct credential credential_git_config = { "config", HAS_SECRET_LINES, true };
static const struct credential without_extension = { "*", IF_IS_KEY };

static const char *const public_names[] = {
    "*.pub", "known_hosts", "debug.keystore", "*truststore*", "cacerts*", "go.env", ".xcode.env",
};
static const char *const template_words[] = {
    "defaults", "dist", "example", "sample", "schema", "template", "tmpl", "tpl",
};
static const char *const backup_endings[] = {
    "~", ".backup", ".bak", ".old", ".orig", ".save", ".swp",
};
static const char *const package_folders[] = {
    "[0-9]*/gems",  "_deps",      "bower_components", "dist-packages", "lib/python[23].*",
    "node_modules", "pkg/mod",    "registry/src",     "ruby-*/gems",   "site-packages",
    "src/crypto",   "vendor/*.*", "yarn/unplugged",
};
/* People also keep their own code in "vendor", so only test folders in it count as packages. */
static const char *const vendor_folders[] = { "vendor" };
static const char *const test_folders[] = { "example*", "fixture*", "spec", "test*" };

/* The last two names of a path, in lower case. The folder's leading dot is removed, because a
 * folder that a variable such as CARGO_HOME names often has none. */
struct tail {
    char text[2 * (NAME_MAX + 1)];
    char *name;
    char last;
};

static void tail_of(const char *path, struct tail *tail)
{
    const char *name = path_name(path), *folder = name - (name > path);
    while (folder > path && folder[-1] != '/')
        folder--;
    folder += folder < name && folder[0] == '.';
    size_t len = 0;
    for (; folder[len] && len + 1 < sizeof tail->text; len++)
        tail->text[len] = (char)tolower((unsigned char)folder[len]);
    tail->text[len] = '\0';
    tail->name = (char *)path_name(tail->text);
    tail->last = tail->text[len - (len > 0)];
}

/* A row's pattern, prepared once for speed: every file name is tested against every row. */
struct name_pattern {
    const char *pattern; /* no more than its last two names */
    bool has_folder;
    char first; /* of the name, or 0 for any */
    char last;
};

static struct name_pattern name_pattern_of(const char *path)
{
    const char *name = path_name(path), *start = name - (name > path);
    while (start > path && start[-1] != '/')
        start--;
    char last = name[strlen(name) - 1];
    return (struct name_pattern){ start + (start < name && start[0] == '.'), start < name,
                                  (char)(name[0] == '*' ? 0 : name[0]),
                                  (char)(last == '*' ? 0 : last) };
}

static bool matches(const struct name_pattern *name_pattern, const struct tail *tail)
{
    return (!name_pattern->first || name_pattern->first == tail->name[0]) &&
           (!name_pattern->last || name_pattern->last == tail->last) &&
           fnmatch(name_pattern->pattern, name_pattern->has_folder ? tail->text : tail->name, 0) ==
               0;
}

static bool matches_any(const char *const *patterns, size_t count, const struct tail *tail)
{
    for (size_t i = 0; i < count; i++) {
        const struct name_pattern name_pattern = name_pattern_of(patterns[i]);
        if (matches(&name_pattern, tail))
            return true;
    }
    return false;
}

static struct name_pattern row_patterns[COUNT(credentials)];

static void prepare_rows(void)
{
    for (size_t i = 0; credentials[i].path; i++)
        row_patterns[i] = name_pattern_of(credentials[i].path);
}

static void drop_backup_ending(struct tail *tail)
{
    for (size_t i = 0; i < COUNT(backup_endings); i++) {
        const char *ending = backup_endings[i];
        if (tail->last != ending[strlen(ending) - 1] || !text_ends_with(tail->name + 1, ending))
            continue;
        size_t len = strlen(tail->name) - strlen(ending);
        tail->name[len] = '\0';
        tail->last = tail->name[len - 1];
    }
}

/* Only the last two words count, so that example.com.env is no template. */
static bool is_template(const char *name)
{
    const char *end = name + strlen(name);
    for (int words = 0; words < 2 && end > name; words++) {
        const char *dot = memrchr(name, '.', (size_t)(end - name)), *word = dot ? dot + 1 : name;
        for (size_t i = 0; i < COUNT(template_words); i++)
            if (text_after(word, template_words[i]) == end)
                return true;
        end = dot ?: name;
    }
    return false;
}

bool credential_is_public(const char *path)
{
    struct tail tail;
    tail_of(path, &tail);
    return matches_any(public_names, COUNT(public_names), &tail) || is_template(tail.name);
}

enum packaging packaging_in(const char *folder, enum packaging outer)
{
    if (outer >= HOLDS_PACKAGES)
        return IN_PACKAGE;
    struct tail tail;
    tail_of(folder, &tail);
    if (outer == IN_VENDOR && matches_any(test_folders, COUNT(test_folders), &tail))
        return IN_PACKAGE;
    if (matches_any(package_folders, COUNT(package_folders), &tail))
        return HOLDS_PACKAGES;
    return matches_any(vendor_folders, COUNT(vendor_folders), &tail) ? IN_VENDOR : outer;
}

const struct credential *credential_named(const char *path, bool is_folder, bool in_package)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_rows);
    struct tail tail;
    tail_of(path, &tail);
    if (tail.name[0])
        drop_backup_ending(&tail);
    for (const struct credential *row = credentials; row->path; row++) {
        if ((in_package && !row->in_packages) || (row->test == IS_SECRET_FOLDER) != is_folder ||
            !matches(&row_patterns[row - credentials], &tail))
            continue;
        /* A public-looking name exempts a file only from rows that do not check the content. */
        return row->test != IS_SECRET || !credential_is_public(path) ? row : NULL;
    }
    return is_folder || in_package || strchr(tail.name + (tail.name[0] == '.'), '.')
               ? NULL
               : &without_extension;
}
