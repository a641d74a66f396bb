/* Builds a box's environment. The host's variables stay out, unless the policy passes them. */
#include "host/image/image.h"
#include "host/launch/launch.h"
#include "host/launch/root.h"
#include "host/vault/vault.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/link/control.h"

/* In HOME. */
#define SPARE_PREFIX ".cache/installed"
#define JAVA_TRUST "-Djavax.net.ssl.trustStore=" BOX_JAVA_STORE

/* No brackets around ::1, because some clients fail on them. If a client still sends a local
 * address to the proxy, the gate sends it back to the box. */
#define NOT_PROXIED "localhost,.localhost,127.0.0.1,127.0.0.0/8,0.0.0.0,::1"

/* The proxy and the CA certificates, under each name that common tools look for. */
static const char *const fixed[][2] = {
    { "http_proxy", BOX_PROXY_URL },        { "https_proxy", BOX_PROXY_URL },
    { "HTTP_PROXY", BOX_PROXY_URL },        { "HTTPS_PROXY", BOX_PROXY_URL },
    { "SSL_CERT_FILE", BOX_CA_BUNDLE },     { "CURL_CA_BUNDLE", BOX_CA_BUNDLE },
    { "GIT_SSL_CAINFO", BOX_CA_BUNDLE },    { "REQUESTS_CA_BUNDLE", BOX_CA_BUNDLE },
    { "NODE_EXTRA_CA_CERTS", BOX_CA_FILE },
};

/* The policy's `~` has its links resolved and $HOME does not, so both spellings are tried. */
static bool is_lent(const struct run *run, const char *path)
{
    const char *home = getenv("HOME");
    const char *in_home = home && home[0] == '/' ? path_within(path, home) : NULL;
    AUTO_FREE char *resolved = in_home ? path_join(run->state->home, in_home) : NULL;
    const struct strlist *read = &run->policy->read;
    for (size_t i = 0; i < read->count; i++)
        if (path_within(path, read->items[i]) ||
            (resolved && path_within(resolved, read->items[i])))
            return true;
    return false;
}

/* For a program that is lent by itself, such as ~/.local/bin/uv. */
static bool holds_lent_program(const struct run *run, const char *folder)
{
    const struct strlist *read = &run->policy->read;
    AUTO_FREE char *real = folder[0] == '/' ? realpath(folder, NULL) : NULL;
    for (size_t i = 0; real && i < read->count; i++) {
        const char *name = path_within(read->items[i], real);
        if (name && !strchr(name, '/') && !path_within(real, "/usr"))
            return true;
    }
    return false;
}

/* FOLDER as the box spells it, as a new string, or NULL if it is not in the workspace. */
static char *find_in_workspace(const struct run *run, const char *folder)
{
    if (!folder || folder[0] != '/' || !run->box->has_snapshot)
        return NULL;
    AUTO_FREE char *real = realpath(folder, NULL);
    const char *inner = path_within(folder, run->box->workspace);
    if (!inner && real)
        inner = path_within(real, run->box->workspace);
    return inner ? path_join(box_inner_path(run->box), inner) : NULL;
}

static int set_in_home(const struct run *run, const char *name, const char *folder,
                       struct strmap *variables)
{
    AUTO_FREE char *path = path_join(run->state->home, folder);
    return path ? strmap_set(variables, name, path) : -ENOMEM;
}

static bool is_lent_in_home(const struct run *run, const char *folder)
{
    AUTO_FREE char *path = path_join(run->state->home, folder);
    return path && is_lent(run, path);
}

/* An installer's usual folder is read-only if it is lent, or if an image has moved it out of HOME.
 * The installer is then sent to another. */
static int set_for_installers(const struct run *run, struct strmap *variables)
{
    static const struct {
        const char *name, *usual, *written, *spare; /* the last three are in HOME */
    } places[] = {
        { "CARGO_HOME", ".cargo", ".cargo", ".cache/cargo" },
        { "CARGO_INSTALL_ROOT", ".cargo", ".cargo/bin", SPARE_PREFIX },
        { "GOBIN", "go/bin", "go/bin", SPARE_PREFIX "/bin" },
        { "GOPATH", "go", "go", SPARE_PREFIX },
        { "UV_TOOL_BIN_DIR", ".local/bin", ".local/bin", SPARE_PREFIX "/bin" },
    };
    for (size_t i = 0; i < COUNT(places); i++) {
        if (is_lent_in_home(run, places[i].written))
            TRY(set_in_home(run, places[i].name, places[i].spare, variables));
        else if (strmap_get(variables, places[i].name) && !run->policy->system.sudo)
            TRY(set_in_home(run, places[i].name, places[i].usual, variables));
    }
    bool is_read_only = is_lent_in_home(run, ".local/bin");
    /* Packages that pip put in a lent ~/.local/lib must still be found. */
    if (is_read_only && !is_lent_in_home(run, ".local/lib"))
        TRY(set_in_home(run, "PYTHONUSERBASE", SPARE_PREFIX, variables));
    /* BOX_NPM_SETTINGS reads this. nvm refuses to run if NPM_CONFIG_PREFIX is set. */
    return set_in_home(run, "CORDON_PREFIX", is_read_only ? SPARE_PREFIX : ".local", variables);
}

/* Each folder in PATH slows every search, so the spare one is there only if it is in use. */
static void add_installed(const struct run *run, struct buf *path)
{
    static const char *const folders[] = { ".local/bin", ".cargo/bin", "go/bin" };
    bool needs_spare = false;
    for (size_t i = 0; i < COUNT(folders); i++) {
        bool is_read_only = is_lent_in_home(run, folders[i]);
        if (!is_read_only || !needs_spare)
            buf_printf(path, "%s/%s:", run->state->home,
                       is_read_only ? SPARE_PREFIX "/bin" : folders[i]);
        needs_spare |= is_read_only;
    }
}

/* Keeps the folders of the host's PATH that the box has too, so that a lent toolchain or an active
 * virtual environment is found. */
static int set_path(const struct run *run, struct strmap *variables)
{
    AUTO_BUF struct buf path = { 0 };
    buf_add_text(&path, BOX_PROGRAMS ":");
    const char *inherited = getenv("PATH");
    AUTO_FREE char *host_path = strdup(inherited ? inherited : "");
    char *rest = host_path;
    for (const char *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *own = find_in_workspace(run, folder);
        if (own || is_lent(run, folder) || holds_lent_program(run, folder))
            buf_printf(&path, "%s:", own ?: folder);
    }
    if (!strchr(run->state->home, ':'))
        add_installed(run, &path);
    TRY(host_path ? buf_add_text(&path, strmap_get(variables, "PATH")) : -ENOMEM);
    return strmap_set(variables, "PATH", path.data);
}

static int set_for_toolchains(const struct run *run, struct strmap *variables)
{
    static const char *const homes[] = {
        "ASDF_DATA_DIR", "GOROOT",     "JAVA_HOME",   "NVM_DIR",
        "PYENV_ROOT",    "RBENV_ROOT", "RUSTUP_HOME",
    };
    for (size_t i = 0; i < COUNT(homes); i++) {
        const char *folder = getenv(homes[i]);
        if (folder && is_lent(run, folder))
            TRY(strmap_set(variables, homes[i], folder));
    }
    AUTO_FREE char *virtual_env = find_in_workspace(run, getenv("VIRTUAL_ENV"));
    if (virtual_env)
        TRY(strmap_set(variables, "VIRTUAL_ENV", virtual_env));
    /* A JDK that is not the system's has a trust store of its own. From version 25 on, jcmd reads
     * in /proc what gVisor does not show, unless the JVM is listening already. */
    if (strmap_get(variables, "JAVA_HOME"))
        TRY(strmap_set(variables, "JAVA_TOOL_OPTIONS",
                       run->tier == &tier_gvisor ? JAVA_TRUST " -XX:+StartAttachListener"
                                                 : JAVA_TRUST));
    return 0;
}

/* Sets the defaults that an image may override. Those that the box needs are set later. */
static int set_for_system(const struct run *run, struct strmap *variables, struct error *err)
{
    if (strmap_set(variables, "LANG", BOX_LOCALE) < 0 ||
        strmap_set(variables, "NPM_CONFIG_GLOBALCONFIG", BOX_NPM_SETTINGS) < 0 ||
        /* pip then installs in HOME, since the system is read-only. */
        strmap_set(variables, "PIP_BREAK_SYSTEM_PACKAGES", "1") < 0 ||
        strmap_set(variables, "SHELL", image_shell(run->state, run->box)) < 0 ||
        strmap_set(variables, "PATH", BOX_SYSTEM_PATH) < 0)
        return fail_memory(err);
    return image_environment(run->state, run->box, variables, err);
}

/* Clients match these names as suffixes, so a box that is named with a number is left out: it would
 * match the end of an address. */
static int set_not_proxied(const char *name, struct strmap *variables)
{
    bool is_number = !name[strspn(name, "0123456789.")];
    AUTO_FREE char *list = is_number ? strdup(NOT_PROXIED) : text_format(NOT_PROXIED ",%s", name);
    TRY(list ? strmap_set(variables, "no_proxy", list) : -ENOMEM);
    return strmap_set(variables, "NO_PROXY", list);
}

static int set_defaults(const struct run *run, struct strmap *variables)
{
    for (size_t i = 0; i < COUNT(fixed); i++)
        TRY(strmap_set(variables, fixed[i][0], fixed[i][1]));
    TRY(strmap_set(variables, "HOME", run->state->home));
    TRY(strmap_set(variables, "USER", root_user_name()));
    TRY(strmap_set(variables, "LOGNAME", root_user_name()));
    TRY(strmap_set(variables, "CORDON_BOX", run->box->name));
    TRY(set_not_proxied(run->box->name, variables));
    TRY(root_set_locale(run->state, run->box, variables));
    TRY(set_path(run, variables));
    TRY(set_for_installers(run, variables));
    return set_for_toolchains(run, variables);
}

static int set_from_policy(const struct run *run, struct strmap *variables)
{
    const struct policy *policy = run->policy;
    for (size_t i = 0; i < policy->env_pass.count; i++) {
        const char *value = getenv(policy->env_pass.items[i]);
        if (value)
            TRY(strmap_set(variables, policy->env_pass.items[i], value));
    }
    for (size_t i = 0; i < policy->env_set.keys.count; i++)
        TRY(strmap_set(variables, policy->env_set.keys.items[i], policy->env_set.values.items[i]));
    for (const struct secret_use *use = policy->secrets;
         use < policy->secrets + policy->secret_count; use++)
        if (use->env)
            TRY(strmap_set(variables, use->env, box_placeholder(run->box, use->name).text));
    return 0;
}

int environment_build(const struct run *run, struct strlist *environment, struct error *err)
{
    AUTO_STRMAP struct strmap variables = { 0 };
    TRY(set_for_system(run, &variables, err));
    if (set_defaults(run, &variables) < 0 || set_from_policy(run, &variables) < 0)
        return fail_memory(err);
    AUTO_STRLIST struct strlist from_policy = { 0 };
    for (size_t i = 0; i < variables.keys.count; i++) {
        const char *name = variables.keys.items[i];
        if (strlist_addf(environment, "%s=%s", name, variables.values.items[i]) < 0)
            return fail_memory(err);
        if (strlist_has(&run->policy->env_pass, name) || strmap_get(&run->policy->env_set, name))
            strlist_add(&from_policy, environment->items[i]);
    }
    if (from_policy.failed)
        return fail_memory(err);
    return from_policy.count > 0 ? vault_refuse_leak(run->state, &from_policy, err) : 0;
}
