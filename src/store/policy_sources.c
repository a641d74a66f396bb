#include "store/policy_sources.h"

#include "base/path.h"
#include "base/say.h"
#include "base/text.h"
#include "store/policy_files.h"
#include "store/trust.h"

#include <limits.h>
#include <sys/stat.h>

#define USER_POLICY "policy.yaml"
#define STORED_POLICY "policy.json"
#define FLAG(member) offsetof(struct policy_flags, member)

const struct option_spec policy_options[] = {
    { "tier", OPTION_TEXT, FLAG(tier), "TIER", "gvisor (the default) or process" },
    { "profile", OPTION_TAGGED, FLAG(sources), "NAME", "merge a profile, such as claude or npm" },
    { "policy", OPTION_TAGGED, FLAG(sources), "FILE", "merge a policy file" },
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

static int gather_flags(struct gathering *gathering, const struct policy_flags *flags)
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

static int gather_user(struct gathering *gathering)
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

int project_policy_read(const char *path, struct buf *content, struct error *err)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return fail(err, -EINVAL, "%s is not a plain file", path);
    return policy_file_read(path, content, err);
}

static int gather_project(struct gathering *gathering, const char *workspace)
{
    AUTO_FREE char *path = path_join(workspace, PROJECT_POLICY);
    if (!path)
        return fail_memory(gathering->err);
    AUTO_BUF struct buf content = { 0 };
    int result = project_policy_read(path, &content, gathering->err);
    if (result < 0) {
        if (result != -ENOENT)
            say("%s, and is ignored", gathering->err->text);
        return 0;
    }
    int trust = trust_check(gathering->state, workspace, &content, gathering->err);
    TRY(trust);
    if (trust == TRUST_HOLDS)
        return gather_content(gathering, path, &content, 0);
    say("ignoring %s, which %s; `cordon trust` shows it and pins it", path,
        trust == TRUST_OUTDATED ? "has changed since you trusted it" : "you have not trusted");
    return 0;
}

static int check_program(const char *path, const char *origin, const char *workspace,
                         struct error *err)
{
    if (path[0] != '/' || !file_passes_through(path, workspace))
        return 0;
    return fail(
        err, -EPERM,
        "%s: %s lies in the workspace, where a box's work could replace it; keep the host's "
        "programs outside %s",
        origin, path, workspace);
}

/* A pin covers a file's text, not the links beside it, which a pull or an apply may change. */
static int check_read_path(const struct policy *policy, size_t index, const char *workspace,
                           struct error *err)
{
    const char *path = policy->read.items[index];
    const char *inside = path_within(path, workspace);
    bool starts_upward = inside && path_within(inside, "..");
    AUTO_FREE char *real = inside && !starts_upward ? realpath(path, NULL) : NULL;
    if (!real || path_within(real, workspace))
        return 0;
    return fail(err, -EPERM,
                "%s: %s leads out of the workspace, whose links are not to be trusted; write %s if "
                "that is what you mean to lend",
                policy_origin(policy, "files.read.%zu", index), path, real);
}

static int check_against_workspace(const struct policy *policy, const char *workspace,
                                   struct error *err)
{
    const struct strmap *engines = &policy->engines;
    for (size_t i = 0; i < engines->keys.count; i++)
        TRY(check_program(engines->values.items[i],
                          policy_origin(policy, "engines.%s", engines->keys.items[i]), workspace,
                          err));
    /* Arguments too, as one of them may be the script that an interpreter runs. */
    for (size_t i = 0; i < policy->notify.count; i++)
        TRY(check_program(policy->notify.items[i], policy_origin(policy, "approvals.notify"),
                          workspace, err));
    for (size_t i = 0; i < policy->read.count; i++)
        TRY(check_read_path(policy, i, workspace, err));
    return 0;
}

/* The box's start judges each again as it opens it, and only there must it exist. */
static int check_shareable(const struct state *state, const struct policy *policy,
                           struct error *err)
{
    for (size_t i = 0; i < policy->read.count; i++) {
        AUTO_FREE char *real = NULL;
        AUTO_CLOSE int fd =
            state_open_shareable(state, policy->read.items[i], "read path", &real, err);
        if (fd == -EPERM)
            return fail_within(err, "%s", policy_origin(policy, "files.read.%zu", i));
    }
    return 0;
}

static int check_on_host(const struct state *state, const struct policy *policy,
                         const char *workspace, struct error *err)
{
    TRY(check_shareable(state, policy, err));
    /* `cordon why` may be run in the home folder or above it, where no box can have its workspace.
     */
    if (!path_within(state->home, workspace))
        TRY(check_against_workspace(policy, workspace, err));
    return policy_check(policy, err);
}

int policy_gather(const struct state *state, const char *workspace,
                  const struct policy_flags *flags, struct policy *policy, struct error *err)
{
    struct gathering gathering = { state, policy, .err = err };
    TRY(policy_init(policy, err));
    TRY(gather_user(&gathering));
    TRY(gather_project(&gathering, workspace));
    TRY(gather_flags(&gathering, flags));
    return check_on_host(state, policy, workspace, err);
}

int policy_try(const struct state *state, const char *workspace, const char *path,
               const struct buf *content, unsigned rights, struct error *err)
{
    AUTO(policy_free) struct policy policy = { 0 };
    struct gathering gathering = { state, &policy, .err = err };
    TRY(policy_init(&policy, err));
    TRY(gather_user(&gathering));
    TRY(gather_content(&gathering, path, content, rights));
    return check_on_host(state, &policy, workspace, err);
}

int policy_save(const struct box *box, const struct policy *policy, struct error *err)
{
    AUTO_JSON *json = policy_to_json(policy);
    return json_write_file(box->fd, STORED_POLICY, json, SURVIVES_KILL, err);
}

/* No flag takes a read path away again, so one that has gone would keep its box from ever starting.
 */
static void drop_vanished_paths(struct policy *policy)
{
    struct strlist *paths = &policy->read;
    size_t kept = 0;
    for (size_t i = 0; i < paths->count; i++) {
        char *path = take_ptr(&paths->items[i]), from[32], to[32];
        if (access(path, F_OK) < 0 && errno == ENOENT) {
            say("the read path %s has gone, so the box no longer has it", path);
            free(path);
            continue;
        }
        snprintf(from, sizeof from, "files.read.%zu", i);
        snprintf(to, sizeof to, "files.read.%zu", kept);
        json_object_set(policy->origins, to, json_object_get(policy->origins, from));
        paths->items[kept++] = path;
    }
    paths->count = kept;
}

/* The copy was made at the first start, so a later pattern would only seem to take effect. */
static int check_adds_none(const struct box *box, const char *key, const struct strlist *before,
                           const struct strlist *now, struct error *err)
{
    for (size_t i = 0; box->has_snapshot && i < now->count; i++)
        if (!strlist_has(before, now->items[i]))
            return fail(err, -EINVAL,
                        "box %s already has its copy of the workspace, so files.%s cannot add "
                        "'%s'; start a new box",
                        box->name, key, now->items[i]);
    return 0;
}

int policy_restore(const struct state *state, const struct box *box,
                   const struct policy_flags *flags, struct policy *policy, struct error *err)
{
    AUTO_JSON *json = NULL;
    if (json_read_file(box->fd, STORED_POLICY, &json, err) < 0 ||
        policy_from_json(json, policy, err) < 0)
        return fail_within(err, "box %s", box->name);
    struct gathering gathering = { state, policy, .err = err };
    if (flags) {
        AUTO_STRLIST struct strlist hidden = { 0 };
        AUTO_STRLIST struct strlist copied = { 0 };
        if ((policy->hide.count > 0 && strlist_add_all(&hidden, policy->hide.items) < 0) ||
            (policy->copy.count > 0 && strlist_add_all(&copied, policy->copy.items) < 0))
            return fail_memory(err);
        drop_vanished_paths(policy);
        TRY(gather_flags(&gathering, flags));
        TRY(check_adds_none(box, "hide", &hidden, &policy->hide, err));
        TRY(check_adds_none(box, "copy", &copied, &policy->copy, err));
    }
    return check_on_host(state, policy, box->workspace, err);
}
