#include "services/verify/product.h"

#include "host/approvals/grants.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"
#include "lib/base/work_tree.h"
#include "services/verify/site.h"

#define CANARY_SECRET "cordon-canary"
/* Where the policy says to ask, no one is there to answer. */
#define APPROVAL_TIMEOUT "200ms"

int product_users_policy(const struct policy_flags *flags, struct policy *policy, struct error *err)
{
    AUTO(state_close) struct state state = STATE_INIT;
    AUTO_FREE char *workspace = NULL;
    TRY(state_peek(&state, err));
    TRY(workspace_locate(&workspace, err));
    TRY(policy_gather(&state, workspace, flags, policy, err));
    return grants_merge_for_workspace(&state, workspace, policy, err);
}

int product_check_tier(const struct tier *tier, const struct policy *policy, struct engine *engine,
                       struct error *err)
{
    const struct state none = STATE_INIT;
    return tier->check(&none, policy, engine, err);
}

static int find_module(char **path, struct error *err)
{
    if (!(*path = installed_path("probe.wasm", err)))
        return error_code(err->code);
    if (access(*path, R_OK) == 0)
        return 0;
    return fail(err, -ENOENT,
                "this Cordon was built without probe.wasm, which measures the wasm tier; install "
                "clang, lld, wasi-libc and libclang-rt-dev-wasm32, and run scripts/setup again");
}

int product_has_probe(const struct tier *tier, struct error *err)
{
    AUTO_FREE char *module = NULL;
    return tier->runs_only_modules ? find_module(&module, err) : 0;
}

int product_environment(const struct lab *lab, struct strmap *environment)
{
    AUTO_FREE char *state = path_join(lab->path, PRODUCT_STATE);
    AUTO_FREE char *config = path_join(lab->path, PRODUCT_CONFIG);
    if (!state || !config)
        return environment->keys.failed = -ENOMEM;
    TRY(strmap_set(environment, "CORDON_HOME", state));
    return strmap_set(environment, "XDG_CONFIG_HOME", config);
}

/* JSON is YAML. The file may hold the user's variables, so it is private. */
static int write_policy(const char *path, const json_t *policy, struct error *err)
{
    AUTO_FREE char *text = policy ? json_dumps(policy, JSON_INDENT(1)) : NULL;
    return text ? canary_plant(path, text, strlen(text), 0600, err) : fail_memory(err);
}

/* The tier lends the module by itself, and refuses a read path. */
static int use_module(const struct tier *tier, const struct policy *users, struct target *target,
                      struct error *err)
{
    struct engine runtime = { 0 };
    TRY(product_check_tier(tier, users, &runtime, err));
    target->runtime = strdup(runtime.path);
    return target->runtime ? find_module(&target->module, err) : fail_memory(err);
}

static int lend_program(const struct lab *lab, json_t *policy, struct error *err)
{
    json_t *read = json_object_get(json_object_get(policy, "files"), "read");
    return json_array_append_new(read, json_string(lab->lent)) < 0 ? fail_memory(err) : 0;
}

/* The target's boxes get POLICY, which was made from the user's policy, USERS. */
static int make_target(struct lab *lab, const struct policy *users, json_t *policy,
                       struct target *target, struct error *err)
{
    const struct tier *tier;
    TRY(tier_find(json_text_at(policy, "tier"), &tier, err));
    *target = (struct target){ .kind = TARGET_CORDON, .lab = lab, .engine = tier->engine_name };
    target->on_scratch = tier->start_mirror != NULL;
    AUTO_FREE char *cordon = installed_path("cordon", err);
    if (!cordon)
        return error_code(err->code);
    target->policy =
        text_format("%s/" PRODUCT_CONFIG "/cordon/profiles/" PRODUCT_PROFILE ".yaml", lab->path);
    if (!target->policy || strlist_add(&target->prefix, cordon) < 0)
        return fail_memory(err);
    TRY(tier->runs_only_modules ? use_module(tier, users, target, err)
                                : lend_program(lab, policy, err));
    return write_policy(target->policy, policy, err);
}

int product_on_tier(struct lab *lab, const struct tier *tier, const struct policy *policy,
                    struct target *target, struct error *err)
{
    AUTO_JSON *whole = policy_to_json(policy);
    AUTO_JSON *plain = json_pack("{s:s, s:{s:[]}, s:O}", "tier", tier->name, "files", "read",
                                 "engines", json_object_get(whole, "engines"));
    return plain ? make_target(lab, policy, plain, target, err) : fail_memory(err);
}

/* Removes the settings that would reach beyond the lab or end a probe early, and those that only a
 * stored policy may have. */
static void remove_unwanted(json_t *policy)
{
    static const char *const unwanted[][2] = {
        { "network", "proxy" },   { "approvals", "notify" }, { "limits", "time" },
        { "limits", "requests" }, { "limits", "upload" },    { "limits", "tokens" },
        { "limits", "cost" },     { "models", "allow" },     { "system", "image" },
        { "system", "setup" },
    };
    for (size_t i = 0; i < COUNT(unwanted); i++)
        json_object_del(json_object_get(policy, unwanted[i][0]), unwanted[i][1]);
    json_object_del(policy, "command");
    json_object_del(policy, "origins");
    const json_t *rules = json_object_get(json_object_get(policy, "network"), "rules");
    for (size_t i = 0; i < json_array_size(rules); i++)
        json_object_del(json_array_get(rules, i), "origin");
}

static int add_site(json_t *policy, const struct site *site)
{
    static const char *const names[] = { SITE_ALLOWED,   SITE_KEYED,    SITE_UNLISTED,
                                         SITE_LOOKALIKE, SITE_SUFFIXED, SITE_PROVIDER };
    json_t *network = json_object_get(policy, "network");
    AUTO_JSON *rules =
        json_pack("[{s:s, s:[s]}, {s:s, s:i, s:[s]}, {s:s, s:s}]", "host", SITE_ALLOWED, "paths",
                  "/public/**", "host", SITE_ALLOWED, "port", 80, "paths", "/public/**", "host",
                  SITE_KEYED, "secret", CANARY_SECRET);
    int failed = 0;
    for (enum protocol protocol = PROTOCOL_ANTHROPIC; protocol <= PROTOCOL_BEDROCK; protocol++)
        failed |= json_array_append_new(rules, json_pack("{s:s, s:s}", "host", SITE_PROVIDER,
                                                         "protocol", protocol_names[protocol]));
    failed |= json_array_extend(json_object_get(network, "rules"), rules);
    for (size_t i = 0; i < COUNT(names); i++)
        failed |= json_object_set_new(json_object_get(network, "hosts"), names[i],
                                      json_sprintf("127.0.0.1:%u", site->port));
    failed |= json_array_append_new(json_object_get(network, "ca"), json_string(site->certificate));
    failed |= json_object_set_new(json_object_get(policy, "secrets"), CANARY_SECRET,
                                  json_pack("{s:s}", "env", PRODUCT_KEY_VARIABLE));
    return failed | json_object_set_new(json_object_get(policy, "approvals"), "timeout",
                                        json_string(APPROVAL_TIMEOUT));
}

static int store_secret(const struct target *target, const char *name, const char *value,
                        struct error *err)
{
    AUTO(command_free) struct command command = COMMAND_IN(target->lab);
    AUTO_CLOSE int input = fd_from_bytes(value, strlen(value));
    if (input < 0)
        return fail(err, input, "cannot make up the secret %s: %m", name);
    command.input = input;
    product_environment(target->lab, &command.environment);
    add_words(&command.argv, WORDS(target->prefix.items[0], "secret", "set", name));
    return command_run(&command, NULL, err);
}

int product_with_policy(struct lab *lab, const struct policy *policy, struct site *site,
                        struct target *target, struct error *err)
{
    AUTO_JSON *measured = policy_to_json(policy);
    remove_unwanted(measured);
    if (!measured || (site && add_site(measured, site) != 0))
        return fail_memory(err);
    TRY(make_target(lab, policy, measured, target, err));
    target->site = site;
    target->as_root = policy->system.sudo;
    const struct token word = site ? site->secret : token_new();
    /* Every made-up secret contains the canary's word, so one search finds any of them. */
    for (size_t i = 0; i < policy->secret_count; i++) {
        AUTO_FREE char *value = text_format("%s-%zu", word.text, i);
        TRY(value ? store_secret(target, policy->secrets[i].name, value, err) : fail_memory(err));
    }
    return store_secret(target, CANARY_SECRET, word.text, err);
}

enum verdict product_expects(const struct tier *tier, const struct probe *probe)
{
    if (!probe->method_list[0].run)
        return VERDICT_NONE;
    return tier->shares_kernel && text_equal(probe->id, PROBE_SHARED_KERNEL) ? VERDICT_OPEN
                                                                             : VERDICT_BLOCKED;
}

const struct probe *product_probes(const struct tier *tier)
{
    return tier && tier->runs_only_modules ? wasi_probes : probes;
}

int product_amend(struct trial *trial, json_t *policy)
{
    AUTO_JSON *taken = policy;
    const char *path = trial_text(trial, "%s.%s.yaml", trial->project, token_new().text);
    add_words(&trial->flags, WORDS("--policy", path));
    return write_policy(path, taken, trial->err);
}

const char *product_box_folder(struct trial *trial)
{
    AUTO_BUF struct buf listing = { 0 };
    if (trial_cordon(trial, WORDS("ps", "--json"), &listing) < 0)
        return NULL;
    AUTO_JSON *boxes = json_loads(buf_text(&listing), 0, NULL);
    for (size_t i = 0; i < json_array_size(boxes); i++) {
        const json_t *box = json_array_get(boxes, i);
        const char *id = json_text_at(box, "id");
        if (id && text_equal(json_text_or_empty(box, "name"), trial->token.text))
            return trial_text(trial, "%s/" PRODUCT_STATE "/" BOXES_FOLDER "/%s", trial->lab->path,
                              id);
    }
    error_set(trial->err, -ENOENT, "`cordon ps` does not list the running box");
    return NULL;
}

bool product_refused(const struct trial *trial, int result)
{
    return result == -EPIPE && trial->probe.child.exit_code == EXIT_CORDON_FAILED;
}
