/* The files that Cordon generates in a box's /etc. They lie over those of the host or the image. */
#include "host/git/git_user.h"
#include "host/launch/host_files.h"
#include "host/launch/root.h"
#include "lib/base/text.h"
#include "lib/link/control.h"

static const struct {
    enum entry_kind kind;
    const char *path;
    const char *text;
} fixed[] = {
    { ENTRY_FILE, "/etc/resolv.conf", "nameserver " BOX_DNS_ADDRESS "\n" },
    { ENTRY_FILE, "/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n" },
    /* Unlike Debian's, this leaves PATH alone, for agents that run `bash -lc`. */
    { ENTRY_FILE, "/etc/profile", "[ -z \"${BASH-}\" ] || . /etc/bash.bashrc\n" },
    { ENTRY_FILE, "/etc/bash.bashrc", "[ -z \"${PS1-}\" ] || PS1='[cordon \\H] \\w\\$ '\n" },
    { ENTRY_FILE, BOX_NPM_SETTINGS, "prefix=${CORDON_PREFIX}\n" },
    { ENTRY_LINK, "/etc/mtab", "/proc/self/mounts" },
    { ENTRY_LINK, "/etc/ssl/certs/ca-certificates.crt", BOX_CA_BUNDLE },
    { ENTRY_LINK, "/etc/ssl/cert.pem", BOX_CA_BUNDLE },
    { ENTRY_LINK, "/etc/pki/tls/certs/ca-bundle.crt", BOX_CA_BUNDLE },
    { ENTRY_LINK, "/etc/ssl/certs/java/cacerts", BOX_JAVA_STORE },
};

const char *root_user_name(void)
{
    const char *name = getenv("USER");
    bool plain = name && name[0] && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789._-")];
    return plain && !text_equal(name, "root") && !text_equal(name, "nobody") ? name : "user";
}

/* Adds a file that holds TEXT, and empties TEXT for the next file. */
static int add_file(struct root_plan *plan, const char *path, struct buf *text, struct error *err)
{
    AUTO_FREE char *content = buf_take(text);
    return content ? root_plan_make(plan, ENTRY_FILE, path, content, err) : fail_memory(err);
}

static bool has_ssh_tunnel(const struct network_policy *network, const char *host)
{
    for (size_t i = 0; i < network->rule_count; i++)
        if (network->rules[i].tunnel && network->rules[i].port == SSH_PORT &&
            text_equal(network->rules[i].host, host))
            return true;
    return false;
}

/* The box has no SSH key, so a remote on a brokered host is reached over HTTPS. */
static void write_git_config(const struct network_policy *network, struct buf *text)
{
    buf_add_text(text, "[safe]\n\tdirectory = *\n");
    /* A default identity. The user's own settings come later in the file, and override it. */
    buf_add_text(text, "[user]\n\tname = Cordon box\n\temail = box@cordon.invalid\n");
    for (size_t i = 0; i < network->rule_count; i++) {
        const struct rule *rule = &network->rules[i];
        if (rule->port == HTTPS_PORT && rule->action != ACTION_DENY && !rule->only_narrows &&
            !strpbrk(rule->host, "*:") && !has_ssh_tunnel(network, rule->host))
            buf_printf(
                text, "[url \"https://%s/\"]\n\tinsteadOf = git@%s:\n\tinsteadOf = ssh://git@%s/\n",
                rule->host, rule->host, rule->host);
    }
}

int root_describe_etc(const struct state *state, const struct box *box, const struct policy *policy,
                      struct root_plan *plan, struct error *err)
{
    if (root_is_plain(box, policy))
        TRY(host_files_describe(state, plan, err));
    TRY(root_describe_zone(state, box, plan, err));
    for (size_t i = 0; i < COUNT(fixed); i++)
        TRY(root_plan_make(plan, fixed[i].kind, fixed[i].path, fixed[i].text, err));
    AUTO_BUF struct buf text = { 0 };
    const char *user = root_user_name();
    buf_printf(&text, "root:x:0:0::/root:/bin/sh\n%s:x:%d:%d::%s:/bin/bash\n", user, BOX_UID,
               BOX_UID, strpbrk(state->home, ":\n") ? "/" : state->home);
    buf_add_text(&text, "nobody:x:65534:65534::/nonexistent:/bin/false\n");
    TRY(add_file(plan, "/etc/passwd", &text, err));
    buf_printf(&text, "root:x:0:\n%s:x:%d:\nnogroup:x:65534:\n", user, BOX_UID);
    TRY(add_file(plan, "/etc/group", &text, err));
    buf_printf(&text, "127.0.0.1 localhost\n" BOX_NAME_ADDRESS " %s\n::1 ip6-localhost\n",
               box->name);
    TRY(add_file(plan, "/etc/hosts", &text, err));
    write_git_config(&policy->network, &text);
    if (git_user_settings(&text) < 0)
        return fail_memory(err);
    return add_file(plan, "/etc/gitconfig", &text, err);
}
