/* A box's own policy: how it is stored, and what a later start adds to it. */
#include "host/approvals/grants.h"
#include "host/config/policy_sources.h"
#include "host/config/project_policy.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/policy/narrow.h"

json_t *policy_to_stored_json(const struct policy *policy)
{
    AUTO_JSON *json = policy_to_json(policy);
    return json_object_set_new(json, "format", json_integer(POLICY_FORMAT)) < 0 ? NULL
                                                                                : json_incref(json);
}

int policy_save(const struct box *box, const struct policy *policy, struct error *err)
{
    AUTO_JSON *json = policy_to_stored_json(policy);
    return json_write_file(box->fd, STORED_POLICY, json, SURVIVES_KILL, err);
}

/* An earlier format stored approved rules in the policy; box_approvals_read migrates them. */
static bool is_from_approval(const struct rule *rule, const void *unused)
{
    return text_after(rule->origin, APPROVAL_ORIGIN) != NULL;
}

/* Format 1 has no protocols, so its agents could relay through their providers. */
static int add_profile_protocols(json_t *json)
{
    static const char *const providers[][2] = {
        { "api.anthropic.com", "anthropic" },
        { "api.openai.com", "openai" },
        { "chatgpt.com", "openai" },
        { "generativelanguage.googleapis.com", "gemini" },
    };
    size_t i;
    json_t *rule;
    json_array_foreach(json_object_get(json_object_get(json, "network"), "rules"), i, rule) {
        if (!strstr(json_text_or_empty(rule, "origin"), "/" PROFILE_FOLDER "/") ||
            text_equal(json_text_or_empty(rule, "action"), "deny") ||
            json_true_at(rule, "fallback") || json_true_at(rule, "tunnel"))
            continue;
        for (size_t j = 0; j < COUNT(providers); j++)
            if (text_equal(json_text_or_empty(rule, "host"), providers[j][0]))
                TRY(json_object_set_new(rule, "protocol", json_string(providers[j][1])));
    }
    return 0;
}

int policy_from_stored(json_t *json, struct policy *policy, struct error *err)
{
    /* A fleet's record does not give its policy's format, but only format 1 lacks `models`. */
    if (!json_object_get(json, "models") && add_profile_protocols(json) < 0)
        return fail_memory(err);
    return policy_from_json(json, policy, err);
}

int policy_load(const struct box *box, struct policy *policy, struct error *err)
{
    AUTO_JSON *json = NULL;
    if (json_read_file(box->fd, STORED_POLICY, &json, err) < 0 ||
        policy_from_stored(json, policy, err) < 0)
        return fail_within(err, "box %s", box->name);
    policy_drop_rules(policy, is_from_approval, NULL);
    return 0;
}

/* No flag can remove a read path, so a missing path would stop the box from ever starting again. */
static void drop_missing_paths(struct policy *policy)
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

static bool only_narrows_by(const struct rule *rule, const void *file)
{
    return rule->only_narrows && text_after(rule->origin, file);
}

/* Later sources overrode a file at the first start, and they still do. So NARROWING may change only
 * the values that are defaults, or came from one of these two files. */
static void keep_overrides(const struct policy *policy, const char *file, const char *other_file,
                           struct policy *narrowing)
{
    const char *place;
    json_t *origin;
    json_object_foreach(policy->origins, place, origin)
        if (!text_after(place, "files.") && !text_after(json_string_value(origin), file) &&
            !text_after(json_string_value(origin), other_file))
            json_object_del(narrowing->origins, place);
}

static int add_users_restrictions(const struct state *state, const char *file,
                                  const struct project_policy *project, struct policy *policy,
                                  struct policy *hidden, struct error *err)
{
    AUTO(policy_free) struct policy own = { 0 }, now = { 0 };
    TRY(policy_init(&own, err));
    TRY(builder_add_user(&(struct policy_builder){ state, &own, .err = err }));
    policy_drop_rules(policy, only_narrows_by, file);
    TRY(policy_narrow_rules(policy, &own, err));
    TRY(policy_init_open(&now, policy, err));
    TRY(policy_narrow_values(&now, &own, err));
    keep_overrides(policy, file, project->is_trusted ? file : project->path, &now);
    TRY(policy_narrow_values(policy, &now, err));
    return policy_narrow_files(hidden, &own, err);
}

/* Applies the current restrictions of the user's and the project's files. A rule that an earlier
 * start took from one of these files is dropped only after a person has removed it there. */
static int add_restrictions(const struct state *state, const struct box *box,
                            bool no_project_policy, struct policy *policy, struct error *err)
{
    AUTO(project_policy_free) struct project_policy project = { 0 };
    AUTO(policy_free) struct policy now = { 0 };
    AUTO_FREE char *users_file = path_join(state->config, USER_POLICY);
    TRY(users_file ? policy_init_open(&now, policy, err) : fail_memory(err));
    TRY(project_policy_load(state, box->workspace, no_project_policy, &project, err));
    if (project.is_trusted || (no_project_policy && !project.pin.sha256[0]))
        policy_drop_rules(policy, only_narrows_by, project.path);
    TRY(add_users_restrictions(state, users_file, &project, policy, &now, err));
    TRY(project_policy_narrow(state, &project, &now, err));
    TRY(project_relatives_narrow(state, box->workspace, no_project_policy, &now, err));
    keep_overrides(policy, users_file, project.path, &now);
    TRY(policy_narrow_rules(policy, &now, err));
    TRY(policy_narrow_values(policy, &now, err));
    /* Adding a pattern a second time would override the exceptions that follow it. */
    for (size_t i = 0; i < now.hide.count; i++)
        if (!strlist_has(&policy->hide, now.hide.items[i]))
            TRY(policy_add_hidden(policy, now.hide.items[i],
                                  policy_origin(&now, "files.hide.%zu", i), err));
    return 0;
}

int policy_restore(const struct state *state, const struct box *box,
                   const struct policy_flags *flags, struct policy *policy, struct error *err)
{
    TRY(policy_load(box, policy, err));
    size_t copied = policy->copy.count;
    drop_missing_paths(policy);
    TRY(add_restrictions(state, box, flags->no_project_policy, policy, err));
    TRY(builder_add_flags(&(struct policy_builder){ state, policy, .err = err }, flags));
    /* The copy was made at the first start, so a later pattern would only seem to take effect. */
    if (box->has_snapshot && policy->copy.count > copied)
        return fail(err, -EINVAL,
                    "box %s already has its copy of the workspace, so files.copy cannot add '%s'; "
                    "start a new box",
                    box->name, policy->copy.items[policy->copy.count - 1]);
    return policy_finish(state, policy, box->workspace, err);
}
