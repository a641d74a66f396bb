#include "host/config/policy_sources.h"

#include "host/config/project_policy.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/policy/narrow.h"

#include <sys/stat.h>

#define FLAG(member) offsetof(struct policy_flags, member)

const struct option_spec policy_options[] = {
    { "tier", OPTION_TEXT, FLAG(tier), "TIER", "gvisor (the default) or process" },
    { "profile", OPTION_TAGGED, FLAG(sources), "NAME", "merge a profile, such as claude or npm" },
    { "policy", OPTION_TAGGED, FLAG(sources), "FILE", "merge a policy file" },
    { "no-project-policy", OPTION_FLAG, FLAG(no_project_policy), NULL,
      "pass over a .cordon.yaml that you never trusted" },
    { "allow", OPTION_LIST, FLAG(allow), "HOST[:PORT]", "allow requests to a host (port 443)" },
    { "ask", OPTION_FLAG, FLAG(ask), NULL, "ask about hosts that no rule lists" },
    { "read", OPTION_LIST, FLAG(read), "PATH", "lend a file or folder, read-only" },
    { "env", OPTION_LIST, FLAG(env), "NAME=VALUE", "set a variable" },
    { "sudo", OPTION_FLAG, FLAG(sudo), NULL,
      "give it root inside, and a system that it can change" },
    { "containers", OPTION_FLAG, FLAG(containers), NULL, "give it a container engine, and sudo" },
    { "time", OPTION_TEXT, FLAG(time), "TIME", "stop the box after this long: 30m" },
    { "memory", OPTION_TEXT, FLAG(memory), "SIZE", "limit its memory: 2G" },
    { "pids", OPTION_TEXT, FLAG(pids), "N", "limit its processes" },
    { "cpus", OPTION_TEXT, FLAG(cpus), "N", "limit its processors" },
    { "disk", OPTION_TEXT, FLAG(disk), "SIZE", "limit its files: 10G" },
    { "tokens", OPTION_TEXT, FLAG(tokens), "N", "limit its models' tokens, in all: 2M" },
    { "cost", OPTION_TEXT, FLAG(cost), "DOLLARS", "limit what they cost, by models.prices: 5" },
    { 0 },
};

void policy_flags_free(struct policy_flags *flags)
{
    strlist_free(&flags->sources);
    strlist_free(&flags->allow);
    strlist_free(&flags->read);
    strlist_free(&flags->env);
}

/* Merges the document {PLACE[0]: {PLACE[1]: ... VALUE}}. */
static int merge_flag(struct policy_builder *builder, const char *flag, const char *const place[3],
                      const char *value)
{
    if (!value)
        return 0;
    AUTO_NODE struct node document = { .source = flag };
    struct node *at = &document;
    for (size_t i = 0; i < 3 && place[i]; i++)
        at = node_add(at, place[i], i == 2 || !place[i + 1] ? value : NULL);
    if (!at)
        return fail_memory(builder->err);
    AUTO_FREE char *folder = getcwd(NULL, 0);
    const struct source source = { MAY_CONFIGURE_HOST, folder, builder->state->home };
    return policy_merge(builder->policy, &document, &source, builder->err);
}

#define PLACE(...) ((const char *const[3]){ __VA_ARGS__ })

static int merge_allow(struct policy_builder *builder, const char *authority)
{
    AUTO(rule_free) struct rule rule = { 0 };
    if (rule_from_authority(authority, &rule, builder->err) < 0)
        return fail_within(builder->err, "--allow");
    rule.origin = text_format("--allow %s", authority);
    if (!rule.origin)
        return fail_memory(builder->err);
    return policy_add_rule(builder->policy, &rule, builder->err);
}

static int merge_variable(struct policy_builder *builder, const char *assignment)
{
    const char *equals = strchr(assignment, '=');
    if (!equals)
        return fail(builder->err, -EINVAL, "--env takes NAME=VALUE, as in --env CI=true");
    AUTO_FREE char *name = strndup(assignment, (size_t)(equals - assignment));
    if (!name)
        return fail_memory(builder->err);
    return merge_flag(builder, "--env", PLACE("env", "set", name), equals + 1);
}

int policy_check_counts_tokens(const struct policy *policy, const char *what, struct error *err)
{
    const struct network_policy *network = &policy->network;
    bool reaches_out = network->unlisted == ACTION_ASK || network->service_count > 0;
    for (size_t i = 0; i < network->rule_count; i++) {
        const struct rule *rule = &network->rules[i];
        if (rule->protocol != PROTOCOL_NONE && rule->protocol != PROTOCOL_MCP)
            return 0;
        reaches_out |= rule->action != ACTION_DENY && !rule->only_narrows;
    }
    if (!reaches_out)
        return 0;
    return fail(err, -EINVAL,
                "%s cannot take effect: tokens are counted only under a rule with a model's "
                "protocol, and this box has none; use an agent's --profile, or add a rule such as "
                "{host: llm.example, protocol: openai}",
                what);
}

static int settle(struct policy *policy, const struct policy_flags *flags, struct error *err)
{
    AUTO_STRLIST struct strlist notes = { 0 };
    TRY(policy_settle_servers(policy, &notes, err));
    TRY(policy_settle_protocols(policy, &notes, err));
    for (size_t i = 0; i < notes.count; i++)
        say("%s", notes.items[i]);
    if (flags->tokens && policy->limits.tokens != UNLIMITED)
        TRY(policy_check_counts_tokens(policy, "--tokens", err));
    if (flags->cost && policy->limits.cost != UNLIMITED)
        TRY(policy_check_counts_tokens(policy, "--cost", err));
    return 0;
}

int builder_add_flags(struct policy_builder *builder, const struct policy_flags *flags)
{
    for (size_t i = 0; i < flags->sources.count; i++) {
        const char *source = flags->sources.items[i], *value = strchr(source, '=') + 1;
        TRY((text_after(source, "profile=") ? builder_add_profile : builder_add_file)(
            builder, value, MAY_CONFIGURE_HOST));
    }
    for (size_t i = 0; i < flags->allow.count; i++)
        TRY(merge_allow(builder, flags->allow.items[i]));
    for (size_t i = 0; i < flags->read.count; i++)
        TRY(merge_flag(builder, "--read", PLACE("files", "read"), flags->read.items[i]));
    for (size_t i = 0; i < flags->env.count; i++)
        TRY(merge_variable(builder, flags->env.items[i]));
    TRY(merge_flag(builder, "--tier", PLACE("tier"), flags->tier));
    TRY(merge_flag(builder, "--ask", PLACE("network", "unlisted"), flags->ask ? "ask" : NULL));
    TRY(merge_flag(builder, "--sudo", PLACE("system", "sudo"), flags->sudo ? "true" : NULL));
    TRY(merge_flag(builder, "--containers", PLACE("system", "containers"),
                   flags->containers ? "true" : NULL));
    TRY(merge_flag(builder, "--time", PLACE("limits", "time"), flags->time));
    TRY(merge_flag(builder, "--memory", PLACE("limits", "memory"), flags->memory));
    TRY(merge_flag(builder, "--pids", PLACE("limits", "pids"), flags->pids));
    TRY(merge_flag(builder, "--cpus", PLACE("limits", "cpus"), flags->cpus));
    TRY(merge_flag(builder, "--disk", PLACE("limits", "disk"), flags->disk));
    TRY(merge_flag(builder, "--tokens", PLACE("limits", "tokens"), flags->tokens));
    TRY(merge_flag(builder, "--cost", PLACE("limits", "cost"), flags->cost));
    return settle(builder->policy, flags, builder->err);
}

int builder_add_user(struct policy_builder *builder)
{
    AUTO_FREE char *path = path_join(builder->state->config, USER_POLICY);
    if (!path)
        return fail_memory(builder->err);
    /* A dangling link is an error: its missing target may have held deny rules. */
    struct stat status;
    if (lstat(path, &status) < 0 && errno == ENOENT)
        return 0;
    return builder_add_file(builder, path, MAY_CONFIGURE_HOST);
}

int policy_gather(const struct state *state, const char *workspace,
                  const struct policy_flags *flags, struct policy *policy, struct error *err)
{
    struct policy_builder builder = { state, policy, .err = err };
    AUTO(project_policy_free) struct project_policy project = { 0 };
    TRY(policy_init(policy, err));
    TRY(builder_add_user(&builder));
    TRY(project_policy_load(state, workspace, flags->no_project_policy, &project, err));
    TRY(builder_add_project(&builder, &project));
    TRY(project_relatives_narrow(state, workspace, flags->no_project_policy, policy, err));
    TRY(builder_add_flags(&builder, flags));
    return policy_finish(state, policy, workspace, err);
}

int policy_try(const struct state *state, const char *workspace, const char *path,
               const struct buf *content, unsigned rights, struct policy *policy, struct error *err)
{
    struct policy_builder builder = { state, policy, .err = err };
    TRY(policy_init(policy, err));
    TRY(builder_add_user(&builder));
    TRY(rights ? builder_add_content(&builder, path, content, rights)
               : builder_add_project_text(&builder, path, content));
    return policy_finish(state, policy, workspace, err);
}
