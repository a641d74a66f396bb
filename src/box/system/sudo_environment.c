/* As sudo's usual settings have it, except that the proxy and the CA always pass: nothing could be
 * downloaded without them. */
#include "box/system/sudo.h"
#include "lib/base/text.h"

#include <fnmatch.h>
#include <stdio.h>

static const char *const always_kept[] = {
    "TERM",
    "COLORTERM",
    "TERMINFO*",
    "LANG",
    "LANGUAGE",
    "LC_*",
    "TZ",
    "DISPLAY",
    "CORDON_BOX",
    "*_proxy",
    "*_PROXY",
    "SSL_CERT_FILE",
    "*_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "JAVA_TOOL_OPTIONS",
    "LOCPATH",
    "PIP_BREAK_SYSTEM_PACKAGES",
};

static bool is_kept(const struct sudo_options *options, const char *name)
{
    for (size_t i = 0; i < COUNT(always_kept); i++)
        if (fnmatch(always_kept[i], name, 0) == 0)
            return true;
    return options->keeps_environment || strlist_has(&options->kept, name);
}

/* With no OPTIONS, sets every one of the SETTINGS. */
static int set_each(char *const *settings, const struct sudo_options *options,
                    struct strmap *variables)
{
    for (; settings && *settings; settings++) {
        size_t len = strcspn(*settings, "=");
        AUTO_FREE char *name = strndup(*settings, len);
        if (!name)
            return -ENOMEM;
        /* Even with -E, root's npm installs in the system. */
        if (text_equal(*settings, "NPM_CONFIG_GLOBALCONFIG=" BOX_NPM_SETTINGS))
            continue;
        if ((*settings)[len] && (!options || is_kept(options, name)))
            TRY(strmap_set(variables, name, *settings + len + 1));
    }
    return 0;
}

/* The caller's PATH follows the system's, so that a lent program or an image's is found too. */
int sudo_environment(const struct sudo_options *options, const struct account *target,
                     const struct strlist *argv, struct strlist *envp)
{
    AUTO_STRLIST struct strlist own = { 0 };
    struct account caller = { "" };
    account_of_uid(getuid(), &caller);
    if (!strlist_has(&options->kept, "PATH"))
        strlist_addf(&own, "PATH=" BOX_PROGRAMS ":" BOX_SYSTEM_PATH ":%s",
                     getenv("PATH") ?: "/bin");
    if (options->sets_home || !is_kept(options, "HOME"))
        strlist_addf(&own, "HOME=%s", target->home);
    if (!is_kept(options, "SHELL"))
        strlist_addf(&own, "SHELL=%s", target->shell);
    strlist_addf(&own, "USER=%s", target->name);
    strlist_addf(&own, "LOGNAME=%s", target->name);
    strlist_addf(&own, "SUDO_USER=%s", caller.name);
    strlist_addf(&own, "SUDO_UID=%u", getuid());
    strlist_addf(&own, "SUDO_GID=%u", getgid());
    strlist_addf(&own, "SUDO_COMMAND=%s", argv->items[0]);
    AUTO_STRMAP struct strmap variables = { 0 };
    TRY(own.failed);
    TRY(set_each(environ, options, &variables));
    TRY(set_each(own.items, NULL, &variables));
    TRY(set_each(options->settings.items, NULL, &variables));
    for (size_t i = 0; i < variables.keys.count; i++)
        strlist_addf(envp, "%s=%s", variables.keys.items[i], variables.values.items[i]);
    return envp->failed;
}
