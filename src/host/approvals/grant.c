/* What a box may ask for: how each kind is checked, and what it does to a policy. */
#include "host/approvals/grants.h"
#include "host/vault/vault.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/policy/host.h"

#include <linux/magic.h>
#include <sodium.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define SECRET_NAME_MAX 63
#define SECRET_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

/* A grant, and the policy that it is to widen. */
struct grant_change {
    struct grant_site site;
    const json_t *grant;
    const char *origin;
    struct policy *policy;
};

static int parse_count(const char *text, uint64_t *value)
{
    return parse_number(text, UINT32_MAX, value);
}

static const struct limit_kind {
    const char *key;
    int (*parse)(const char *text, uint64_t *value);
    const char *example;
} limit_kinds[] = {
    { "time", parse_duration, "2h" },     { "memory", parse_size, "4G" },
    { "pids", parse_count, "8192" },      { "disk", parse_size, "20G" },
    { "requests", parse_count, "10000" }, { "upload", parse_size, "100M" },
    { "tokens", parse_tokens, "2M" },     { "cost", parse_dollars, "10" },
    { "cpus", parse_count, "4" },
};

struct request_id request_id_new(void)
{
    struct request_id id;
    uint8_t random[REQUEST_ID_LENGTH / 2];
    randombytes_buf(random, sizeof random);
    sodium_bin2hex(id.text, sizeof id.text, random, sizeof random);
    return id;
}

bool grant_is(const json_t *grant, const char *kind)
{
    return text_equal(json_text_or_empty(grant, "kind"), kind);
}

bool grant_needs_restart(const json_t *grant)
{
    const char *limit = json_text_or_empty(grant, "limit");
    return grant_is(grant, "read") || grant_is(grant, "sudo") || text_equal(limit, "pids") ||
           text_equal(limit, "cpus");
}

uint16_t grant_port(const json_t *grant)
{
    return (uint16_t)json_int_at(grant, "port");
}

struct placeholder grant_placeholder(const struct box *box, const json_t *grant)
{
    if (!grant_is(grant, "secret"))
        return (struct placeholder){ "" };
    return box_placeholder(box, json_text_at(grant, "secret"));
}

bool rule_concerns(const struct rule *rule, const json_t *grant)
{
    return rule_covers(rule, json_text_at(grant, "host"), grant_port(grant));
}

bool rule_opens(const struct rule *rule, const json_t *grant)
{
    return rule_opens_place(rule, json_text_at(grant, "host"), grant_port(grant));
}

static bool is_spent(const struct rule *rule, const void *question)
{
    return rule_is_once(rule) && (!question || rule_matches(rule, question));
}

bool grants_spend(struct policy *policy, const struct question *question)
{
    return policy_drop_rules(policy, is_spent, question) > 0;
}

static int read_destination(const char *text, json_t *grant, struct error *err)
{
    struct authority authority;
    if (authority_parse(text, strlen(text), &authority, err) < 0)
        return fail(err, -EINVAL, "%s; give one host, as in example.com or example.com:8443",
                    err->text);
    json_t *fields = json_pack("{s:s, s:i}", "host", authority.host, "port",
                               authority.port ? authority.port : HTTPS_PORT);
    return json_object_update_new(grant, fields) < 0 ? fail_memory(err) : 0;
}

static int read_host(const struct request *request, json_t *grant, struct error *err)
{
    return read_destination(request->subject, grant, err);
}

/* Whether the vault has it is checked only on approval, so that asking reveals nothing. */
static int read_secret(const struct request *request, json_t *grant, struct error *err)
{
    size_t len = strspn(request->subject, SECRET_NAME_CHARACTERS);
    if (len == 0 || len > SECRET_NAME_MAX || request->subject[len])
        return fail(err, -EINVAL, "a secret's name has up to %d letters, digits, '.', '_' and '-'",
                    SECRET_NAME_MAX);
    if (!request->host[0])
        return fail(err, -EINVAL, "say which host the secret is for, with --host HOST");
    if (json_object_set_new(grant, "secret", json_string(request->subject)) < 0)
        return fail_memory(err);
    return read_destination(request->host, grant, err);
}

/* To look up a new name in an automounter's folder, such as /net, would send that name, which the
 * box chose, to a name server. */
static bool would_automount(const char *path)
{
    for (const char *slash = path; slash; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *folder = strndup(path, (size_t)(slash + 1 - path));
        AUTO_FREE char *name = strndup(slash + 1, strcspn(slash + 1, "/"));
        AUTO_CLOSE int dir = folder && name ? open(folder, O_PATH | O_CLOEXEC) : -1;
        AUTO_STRLIST struct strlist names = { 0 };
        struct statfs status;
        if (fstatfs(dir, &status) < 0)
            return true;
        if (status.f_type == AUTOFS_SUPER_MAGIC &&
            (folder_list(dir, &names) < 0 || !strlist_has(&names, name)))
            return true;
    }
    return false;
}

/* Whether the path exists is told only on approval, too. */
static int read_path(const struct request *request, json_t *grant, struct error *err)
{
    if (request->subject[0] != '/' ||
        json_object_set_new(grant, "path", json_string(request->subject)) < 0)
        return fail(err, -EINVAL, "give an absolute path, in UTF-8");
    AUTO_FREE char *resolved =
        would_automount(request->subject) ? NULL : realpath(request->subject, NULL);
    if (json_object_set_new(grant, "resolved", json_lossy(resolved)) < 0)
        return fail_memory(err);
    return 0;
}

static int read_limit(const struct request *request, json_t *grant, struct error *err)
{
    for (size_t i = 0; i < COUNT(limit_kinds); i++) {
        const struct limit_kind *kind = &limit_kinds[i];
        const char *rest = text_after(request->subject, kind->key);
        uint64_t value = 0;
        if (!rest || (rest[0] && rest[0] != '='))
            continue;
        if (!rest[0] || kind->parse(rest + 1, &value) < 0 || value == 0)
            return fail(err, -EINVAL, "the limit %s needs a value above zero, as in %s=%s",
                        kind->key, kind->key, kind->example);
        json_t *fields = json_pack("{s:s, s:I}", "limit", kind->key, "value", (json_int_t)value);
        return json_object_update_new(grant, fields) < 0 ? fail_memory(err) : 0;
    }
    return fail(
        err, -EINVAL,
        "there is no such limit; they are time, memory, pids, cpus, disk, requests, upload, "
        "tokens and cost");
}

static int read_tool(const struct request *request, json_t *grant, struct error *err)
{
    TRY(tool_name_check(request->subject, err));
    return json_object_set_new(grant, "tool", json_string(request->subject)) < 0 ? fail_memory(err)
                                                                                 : 0;
}

static int add_rule(const struct grant_change *change, const char *secret, struct error *err)
{
    const struct network_policy *network = &change->policy->network;
    const struct rule added = {
        .host = (char *)json_text_at(change->grant, "host"),
        .port = grant_port(change->grant),
        .secret = (char *)secret,
        .origin = (char *)change->origin,
    };
    if (!added.host)
        return fail(err, -EBADMSG, "the grant names no host");
    /* A --once rule must not replace a lasting rule, or spending it would remove both. */
    for (size_t i = 0; rule_is_once(&added) && i < network->rule_count; i++) {
        const struct rule *rule = &network->rules[i];
        if (rule_opens(rule, change->grant) &&
            (!secret || (rule->secret && text_equal(rule->secret, secret))))
            return 0;
    }
    return policy_add_rule(change->policy, &added, err);
}

static int apply_host(const struct grant_change *change, struct error *err)
{
    return add_rule(change, NULL, err);
}

static int apply_secret(const struct grant_change *change, struct error *err)
{
    const char *name = json_text_at(change->grant, "secret");
    if (!name)
        return fail(err, -EBADMSG, "the grant names no secret");
    TRY(vault_check(change->site.state, name, change->site.workspace, err));
    return add_rule(change, name, err);
}

/* Stricter than for a policy's own paths: a grant must not stop the box's next start. */
int grant_check_path(struct grant_site site, const json_t *grant, struct error *err)
{
    const char *shown = json_text_at(grant, "resolved");
    if (!shown)
        return fail(err, -ENOENT, "the path did not exist on the host when the box asked");
    AUTO_FREE char *resolved = NULL;
    AUTO_CLOSE int fd = state_open_shareable(site.state, shown, "read path", &resolved, err);
    TRY(fd);
    struct stat status;
    if (!text_equal(resolved, shown))
        return fail(err, -ESTALE, "%s leads elsewhere than it did when the box asked", shown);
    if (fstat(fd, &status) < 0 || !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)))
        return fail(err, -EPERM, "%s is neither a folder nor a file", shown);
    if (text_equal(shown, "/etc"))
        return fail(err, -EPERM, "a box has its own /etc; it can ask for a path in it");
    if (site.has_snapshot && path_within(shown, site.workspace))
        return fail(err, -EPERM,
                    "%s is in the workspace, which a box gets only as a copy; if it is "
                    "hidden, list it under files.show",
                    shown);
    return 0;
}

/* The policy gets the path that the person saw, with its links resolved. */
static int apply_path(const struct grant_change *change, struct error *err)
{
    TRY(grant_check_path(change->site, change->grant, err));
    const char *shown = json_text_at(change->grant, "resolved");
    if (!strlist_has(&change->policy->read, shown) && strlist_add(&change->policy->read, shown) < 0)
        return fail_memory(err);
    return 0;
}

static int apply_limit(const struct grant_change *change, struct error *err)
{
    uint64_t *limit = limit_named(&change->policy->limits, json_text_at(change->grant, "limit"));
    json_int_t value = json_int_at(change->grant, "value");
    if (!limit || value <= 0)
        return fail(err, -EBADMSG, "the grant names no limit");
    *limit = MAX(*limit, (uint64_t)value);
    return 0;
}

static int apply_tool(const struct grant_change *change, struct error *err)
{
    return policy_allow_tool(change->policy, json_text_or_empty(change->grant, "tool"),
                             change->origin, err);
}

static int apply_sudo(const struct grant_change *change, struct error *err)
{
    const char *tier = change->policy->tier;
    if (text_equal(tier, "process") || text_equal(tier, "wasm"))
        return fail(err, -ENOTSUP, "the %s tier cannot give a box sudo; the gvisor tier can", tier);
    change->policy->system.sudo = true;
    return policy_set_origin(change->policy, "system.sudo", change->origin, err);
}

static const struct grant_kind {
    const char *name;
    int (*read)(const struct request *request, json_t *grant, struct error *err);
    int (*apply)(const struct grant_change *change, struct error *err);
} grant_kinds[] = {
    [REQUEST_HOST] = { "host", read_host, apply_host },
    [REQUEST_SECRET] = { "secret", read_secret, apply_secret },
    [REQUEST_READ] = { "read", read_path, apply_path },
    [REQUEST_LIMIT] = { "limit", read_limit, apply_limit },
    [REQUEST_TOOL] = { "tool", read_tool, apply_tool },
    [REQUEST_SUDO] = { "sudo", NULL, apply_sudo },
};

int grant_from_request(const struct request *request, json_t **grant, struct error *err)
{
    if (request->kind >= COUNT(grant_kinds))
        return fail(err, -EINVAL, "that cannot be asked for");
    const struct grant_kind *kind = &grant_kinds[request->kind];
    *grant = json_pack("{s:s}", "kind", kind->name);
    return !*grant ? fail_memory(err) : kind->read ? kind->read(request, *grant, err) : 0;
}

int grant_apply(struct grant_site site, const json_t *grant, const char *id, enum grant_scope scope,
                struct policy *policy, struct error *err)
{
    char origin[64];
    snprintf(origin, sizeof origin, "%s%s", scope == SCOPE_ONCE ? ONCE_ORIGIN : APPROVAL_ORIGIN,
             id);
    for (size_t i = 0; i < COUNT(grant_kinds); i++)
        if (grant_is(grant, grant_kinds[i].name))
            return grant_kinds[i].apply(&(struct grant_change){ site, grant, origin, policy }, err);
    return grant_is(grant, "traffic") ? 0 : fail(err, -EBADMSG, "its kind is unknown");
}

int grant_try(struct grant_site site, const json_t *grant, const char *id, enum grant_scope scope,
              const struct policy *policy, struct error *err)
{
    AUTO(policy_free) struct policy trial = { 0 };
    TRY(policy_copy(policy, &trial, err));
    TRY(grant_apply(site, grant, id, scope, &trial, err));
    return policy_check(&trial, err);
}
