/* Reads the keys of a policy, except those under `network` and `agent`. */
#include "lib/base/units.h"
#include "lib/policy/merge_internal.h"

#include <ctype.h>

#define AT(member) offsetof(struct policy, member)

static int read_version(struct merge *merge, const struct node *node, void *field)
{
    uint64_t version;
    TRY(expect_text(merge, node));
    if (parse_number(node->text, UINT32_MAX, &version) < 0 || version == 0)
        return fail_at(node, merge->err, "'%.80s' is not a version; write version: %d", node->text,
                       POLICY_VERSION);
    if (version > POLICY_VERSION)
        return fail_at(
            node, merge->err,
            "version %s is for a newer Cordon, and this one reads version %d; upgrade it",
            node->text, POLICY_VERSION);
    return 0;
}

/* For a key that the caller of merge_document deals with. */
static int skip(struct merge *merge, const struct node *node, void *field)
{
    return 0;
}

static int check_extends(struct merge *merge, const struct node *node, void *field)
{
    AUTO_STRLIST struct strlist names = { 0 };
    return read_list(merge, node, as_name, &names);
}

static int read_tier(struct merge *merge, const struct node *node, void *field)
{
    static const char *const names[] = { "gvisor", "process", "microvm", "vm", "wasm", NULL };
    int choice = read_choice(merge, node, names);
    TRY(choice);
    char **tier = field;
    free(*tier);
    *tier = strdup(names[choice]);
    return *tier ? merge_set_origin(merge, node, "") : fail_memory(merge->err);
}

static int read_variable(struct merge *merge, const struct node *entry, void *field)
{
    return read_pair(merge, entry, as_variable, field);
}

static int as_header(struct merge *merge, const char *text, struct buf *out)
{
    static const char *const structural[] = { "host",    "content-length", "transfer-encoding",
                                              "upgrade", "connection",     "accept-encoding" };
    const char *at = text;
    for (; isalnum((unsigned char)*at) || *at == '-' || *at == '_'; at++)
        buf_put_u8(out, (uint8_t)tolower((unsigned char)*at));
    if (*at || at == text)
        return fail(merge->err, -EINVAL, "header takes only a header's name, as in x-auth-token");
    for (size_t i = 0; i < COUNT(structural); i++)
        if (strcasecmp(text, structural[i]) == 0)
            return fail(merge->err, -EINVAL, "%s cannot carry a secret; name another header", text);
    return out->failed;
}

static int read_secret(struct merge *merge, const struct node *entry, void *field)
{
    static const struct key keys[] = {
        { "env", offsetof(struct secret_use, env), .text = as_variable },
        { "header", offsetof(struct secret_use, header), .text = as_header },
        { 0 },
    };
    TRY(check_key(merge, entry, as_name));
    if (entry->kind == NODE_TEXT)
        return fail_at(entry, merge->err,
                       "write %s: {env: VARIABLE}, and store the value with `cordon secret set %s`",
                       entry->key, entry->key);
    struct secret_use *secret = policy_use_secret(merge->policy, entry->key);
    if (!secret)
        return fail_memory(merge->err);
    TRY(merge_keys(merge, entry, keys, secret));
    return merge_set_origin(merge, entry, "");
}

struct quantity {
    int (*parse)(const char *text, uint64_t *value);
    const char *wanted;
    uint64_t least;
    bool may_be_unlimited;
};

static int read_quantity(struct merge *merge, const struct node *node, uint64_t *field,
                         struct quantity quantity)
{
    TRY(expect_text(merge, node));
    if (quantity.may_be_unlimited && strcasecmp(node->text, "unlimited") == 0)
        *field = UNLIMITED;
    else if (quantity.parse(node->text, field) < 0 || *field < quantity.least)
        return fail_at(node, merge->err, "%s cannot be '%.80s'; write %s", merge->place, node->text,
                       quantity.wanted);
    return merge_set_origin(merge, node, "");
}

static int parse_count(const char *text, uint64_t *value)
{
    return parse_number(text, INT64_MAX, value);
}

#define QUANTITY_READER(name, ...)                                                  \
    static int name(struct merge *merge, const struct node *node, void *field)      \
    {                                                                               \
        return read_quantity(merge, node, field, (struct quantity){ __VA_ARGS__ }); \
    }

QUANTITY_READER(read_time, parse_duration, "a time above zero, such as 90s, 30m or 2h", 1, true)
QUANTITY_READER(read_timeout, parse_duration, "a time above zero, such as 30s or 2m", 1, false)
QUANTITY_READER(read_space, parse_size, "a size above zero, such as 512M or 4G", 1, true)
QUANTITY_READER(read_upload, parse_size, "a size such as 512K or 100M", 0, true)
QUANTITY_READER(read_positive, parse_count, "a whole number above zero", 1, true)
QUANTITY_READER(read_requests, parse_count, "a whole number", 0, true)
QUANTITY_READER(read_tokens, parse_tokens, "a number of tokens, such as 500k or 2M", 0, true)
QUANTITY_READER(read_cost, parse_dollars, "US dollars, such as 5 or 0.25", 0, true)

static int read_interval(struct merge *merge, const struct node *node, void *field)
{
    static const struct quantity interval = { parse_duration, "1s or more, such as 2m, or never",
                                              1000 };
    if (!node->text || strcasecmp(node->text, "never") != 0)
        return read_quantity(merge, node, field, interval);
    *(uint64_t *)field = 0;
    return merge_set_origin(merge, node, "");
}

static int as_program(struct merge *merge, const char *text, struct buf *out)
{
    if (text[0] != '/' && !text_after(text, "~/"))
        return fail(merge->err, -EINVAL,
                    "%s needs an absolute path, not '%.200s'; programs are never looked up in PATH",
                    merge->place, text);
    return as_host_path(merge, text, out);
}

static int read_notify(struct merge *merge, const struct node *node, void *field)
{
    struct strlist *words = field;
    TRY(read_command(merge, node, words));
    const struct node *program = node->text ? node : &node->items[0];
    text_reader *form = strchr(program->text, '/') ? as_host_path : as_program;
    return read_text(merge, program, form, &words->items[0]);
}

static int read_engine(struct merge *merge, const struct node *node, void *field)
{
    AUTO_FREE char *path = NULL;
    TRY(read_text(merge, node, as_program, &path));
    if (strmap_set(field, node->key, path) < 0)
        return fail_memory(merge->err);
    return merge_set_origin(merge, node, "");
}

static int as_ignore_pattern(struct merge *merge, const char *text, struct buf *out)
{
    if (strpbrk(text, "\r\n"))
        return fail(merge->err, -EINVAL, "a pattern is one line; give each its own item");
    if (text_after(text, "~/"))
        return fail(merge->err, -EINVAL, "%s takes patterns inside the workspace, not '%.200s'",
                    merge->place, text);
    return merge->checks ? merge->checks->file_pattern(merge, text, out) : buf_add_text(out, text);
}

static int read_origin(struct merge *merge, const struct node *entry, void *field)
{
    TRY(expect_text(merge, entry));
    return policy_set_origin(merge->policy, entry->key, entry->text, merge->err);
}

static const struct key files_keys[] = {
    { "read", AT(read), .each = as_host_path },
    { "hide", AT(hide), .each = as_ignore_pattern },
    { "show", AT(show), .each = as_ignore_pattern },
    { "copy", AT(copy), .each = as_ignore_pattern },
    { 0 },
};

static const struct key env_keys[] = {
    { "set", AT(env_set), .entries = read_variable },
    { "pass", AT(env_pass), .each = as_variable },
    { 0 },
};

static const struct key limits_keys[] = {
    { "time", AT(limits.time_ms), read_time },
    { "memory", AT(limits.memory), read_space },
    { "pids", AT(limits.pids), read_positive },
    { "cpus", AT(limits.cpus), read_positive },
    { "disk", AT(limits.disk), read_space },
    { "requests", AT(limits.requests), read_requests },
    { "upload", AT(limits.upload), read_upload },
    { "tokens", AT(limits.tokens), read_tokens },
    { "cost", AT(limits.cost), read_cost },
    { 0 },
};

static const struct key checkpoints_keys[] = { { "every", AT(checkpoint_ms), read_interval },
                                               { 0 } };

static const struct key approvals_keys[] = {
    { "timeout", AT(approval_timeout_ms), read_timeout },
    { "notify", AT(notify), read_notify, .needs = MAY_CONFIGURE_HOST },
    { 0 },
};

static const struct key engines_keys[] = {
    { "runsc", AT(engines), read_engine },
    { "qemu", AT(engines), read_engine },
    { "kernel", AT(engines), read_engine },
    { "virtiofsd", AT(engines), read_engine },
    { "mke2fs", AT(engines), read_engine },
    { "wasmer", AT(engines), read_engine },
    { "skopeo", AT(engines), read_engine },
    { "umoci", AT(engines), read_engine },
    { 0 },
};

static const struct key policy_keys[] = {
    { "version", 0, read_version },
    { "extends", 0, check_extends },
    { "tier", AT(tier), read_tier },
    { "command", AT(command), read_command },
    { "system", .keys = system_keys },
    { "files", .keys = files_keys },
    { "env", .keys = env_keys },
    { "secrets", .entries = read_secret },
    { "network", .keys = network_keys },
    { "models", .keys = models_keys },
    { "mcp", .entries = read_mcp_entry },
    { "limits", .keys = limits_keys },
    { "checkpoints", .keys = checkpoints_keys },
    { "approvals", .keys = approvals_keys },
    { "engines", .keys = engines_keys, .needs = MAY_CONFIGURE_HOST },
    { "agent", .keys = agent_keys, .needs = MAY_DESCRIBE_AGENT },
    { "one_of", 0, skip, .needs = MAY_DESCRIBE_AGENT },
    { "format", 0, skip, .needs = MAY_NAME_ORIGINS },
    { "origins", .entries = read_origin, .needs = MAY_NAME_ORIGINS },
    { 0 },
};

int merge_document(struct merge *merge, const struct node *document)
{
    /* The version is checked first, because a newer version explains any unknown keys. */
    const struct node *version = node_get(document, "version");
    if (!node_is_empty(version))
        TRY(read_version(&(struct merge){ .place = "version", .err = merge->err }, version, NULL));
    return merge_keys(merge, document, policy_keys, merge->policy);
}
