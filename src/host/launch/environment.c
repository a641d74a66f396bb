/* Builds a box's environment. The host's variables stay out, unless the policy passes them. */
#include "host/image/image.h"
#include "host/launch/launch.h"
#include "host/launch/root.h"
#include "host/vault/vault.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/link/control.h"

#define JAVA_TRUST "-Djavax.net.ssl.trustStore=" BOX_JAVA_STORE

#define QUOTED(number) #number
#define PROXY_AT(port) "http://" BOX_PROXY_ADDRESS ":" QUOTED(port)
#define PROXY_URL PROXY_AT(BOX_PROXY_PORT)
/* No brackets around ::1, because some clients fail on them. If a client still sends a local
 * address to the proxy, the gate sends it back to the box. */
#define NOT_PROXIED "localhost,.localhost,127.0.0.1,127.0.0.0/8,0.0.0.0,::1"

/* The proxy and the CA certificates, under each name that common tools look for. */
static const char *const fixed[][2] = {
    { "http_proxy", PROXY_URL },
    { "https_proxy", PROXY_URL },
    { "HTTP_PROXY", PROXY_URL },
    { "HTTPS_PROXY", PROXY_URL },
    { "SSL_CERT_FILE", BOX_CA_BUNDLE },
    { "CURL_CA_BUNDLE", BOX_CA_BUNDLE },
    { "GIT_SSL_CAINFO", BOX_CA_BUNDLE },
    { "REQUESTS_CA_BUNDLE", BOX_CA_BUNDLE },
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
    /* Cargo writes its downloads beside its programs, which are read-only here. */
    AUTO_FREE char *cargo = path_join(run->state->home, ".cargo");
    AUTO_FREE char *writable = path_join(run->state->home, ".cache/cargo");
    if (!cargo || !writable)
        return -ENOMEM;
    return is_lent(run, cargo) ? strmap_set(variables, "CARGO_HOME", writable) : 0;
}

/* Sets the defaults that an image may override. Those that the box needs are set later. */
static int set_for_system(const struct run *run, struct strmap *variables, struct error *err)
{
    if (strmap_set(variables, "LANG", "C.UTF-8") < 0 ||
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
    TRY(set_path(run, variables));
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
