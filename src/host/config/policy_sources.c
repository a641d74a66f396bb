#include "host/config/policy_sources.h"

#include "host/config/project_policy.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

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
    { "time", OPTION_TEXT, FLAG(time), "TIME", "stop the box after this long: 30m" },
    { "memory", OPTION_TEXT, FLAG(memory), "SIZE", "limit its memory: 2G" },
    { "pids", OPTION_TEXT, FLAG(pids), "N", "limit its processes" },
    { "disk", OPTION_TEXT, FLAG(disk), "SIZE", "limit its files: 10G" },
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
static int merge_flag(struct gathering *gathering, const char *flag, const char *const place[3],
                      const char *value)
{
    if (!value)
        return 0;
    AUTO_NODE struct node document = { .source = flag };
    struct node *at = &document;
    for (size_t i = 0; i < 3 && place[i]; i++)
        at = node_add(at, place[i], i == 2 || !place[i + 1] ? value : NULL);
    if (!at)
        return fail_memory(gathering->err);
    AUTO_FREE char *folder = getcwd(NULL, 0);
    const struct source source = { MAY_STEER_HOST, folder, gathering->state->home };
    return policy_merge(gathering->policy, &document, &source, gathering->err);
}

#define PLACE(...) ((const char *const[3]){ __VA_ARGS__ })

static int merge_allow(struct gathering *gathering, const char *authority)
{
    AUTO(rule_free) struct rule rule = { 0 };
    if (rule_from_authority(authority, &rule, gathering->err) < 0)
        return fail_within(gathering->err, "--allow");
    rule.origin = text_format("--allow %s", authority);
    if (!rule.origin)
        return fail_memory(gathering->err);
    return policy_add_rule(gathering->policy, &rule, gathering->err);
}

static int merge_variable(struct gathering *gathering, const char *assignment)
{
    const char *equals = strchr(assignment, '=');
    if (!equals)
        return fail(gathering->err, -EINVAL, "--env takes NAME=VALUE, as in --env CI=true");
    AUTO_FREE char *name = strndup(assignment, (size_t)(equals - assignment));
    if (!name)
        return fail_memory(gathering->err);
    return merge_flag(gathering, "--env", PLACE("env", "set", name), equals + 1);
}

int gather_flags(struct gathering *gathering, const struct policy_flags *flags)
{
    for (size_t i = 0; i < flags->sources.count; i++) {
        const char *source = flags->sources.items[i], *value = strchr(source, '=') + 1;
        TRY((text_after(source, "profile=") ? gather_profile : gather_file)(gathering, value,
                                                                            MAY_STEER_HOST));
    }
    for (size_t i = 0; i < flags->allow.count; i++)
        TRY(merge_allow(gathering, flags->allow.items[i]));
    for (size_t i = 0; i < flags->read.count; i++)
        TRY(merge_flag(gathering, "--read", PLACE("files", "read"), flags->read.items[i]));
    for (size_t i = 0; i < flags->env.count; i++)
        TRY(merge_variable(gathering, flags->env.items[i]));
    TRY(merge_flag(gathering, "--tier", PLACE("tier"), flags->tier));
    TRY(merge_flag(gathering, "--ask", PLACE("network", "unlisted"), flags->ask ? "ask" : NULL));
    TRY(merge_flag(gathering, "--time", PLACE("limits", "time"), flags->time));
    TRY(merge_flag(gathering, "--memory", PLACE("limits", "memory"), flags->memory));
    TRY(merge_flag(gathering, "--pids", PLACE("limits", "pids"), flags->pids));
    return merge_flag(gathering, "--disk", PLACE("limits", "disk"), flags->disk);
}

int gather_user(struct gathering *gathering)
{
    AUTO_FREE char *path = path_join(gathering->state->config, USER_POLICY);
    if (!path)
        return fail_memory(gathering->err);
    /* A dangling link is an error: the file that it stood for may have held deny rules. */
    struct stat status;
    if (lstat(path, &status) < 0 && errno == ENOENT)
        return 0;
    return gather_file(gathering, path, MAY_STEER_HOST);
}

int policy_gather(const struct state *state, const char *workspace,
                  const struct policy_flags *flags, struct policy *policy, struct error *err)
{
    struct gathering gathering = { state, policy, .err = err };
    AUTO(project_policy_free) struct project_policy project = { 0 };
    TRY(policy_init(policy, err));
    TRY(gather_user(&gathering));
    TRY(project_policy_load(state, workspace, flags->no_project_policy, &project, err));
    TRY(gather_project(&gathering, &project));
    TRY(project_relatives_narrow(state, workspace, flags->no_project_policy, policy, err));
    TRY(gather_flags(&gathering, flags));
    return policy_fit_host(state, policy, workspace, err);
}

int policy_try(const struct state *state, const char *workspace, const char *path,
               const struct buf *content, unsigned rights, struct policy *policy, struct error *err)
{
    struct gathering gathering = { state, policy, .err = err };
    TRY(policy_init(policy, err));
    TRY(gather_user(&gathering));
    TRY(rights ? gather_content(&gathering, path, content, rights)
               : gather_project_text(&gathering, path, content));
    return policy_fit_host(state, policy, workspace, err);
}
