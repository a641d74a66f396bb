/* `cordon policy`. Its subcommand `learn` is in policy_learn.c. */
#include "cli/find_box.h"
#include "cli/verbs.h"
#include "host/approvals/grants.h"
#include "host/config/policy_files.h"
#include "host/config/policy_scope.h"
#include "host/config/policy_sources.h"
#include "host/config/trust.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/policy/import_srt.h"
#include "lib/policy/render.h"

static int print_policy(const json_t *document, bool as_json, struct error *err)
{
    if (as_json)
        return json_print(document, err);
    AUTO_BUF struct buf text = { 0 };
    if (policy_render(document, &text) < 0)
        return fail_memory(err);
    if (fputs(buf_text(&text), stdout) < 0 || fflush(stdout) != 0)
        return fail(err, -errno, "cannot write to standard output: %m");
    return 0;
}

static int show(struct policy_scope *scope, const struct policy_flags *flags)
{
    struct error *err = &scope->err;
    AUTO(policy_free) struct policy policy = { 0 };
    AUTO(box_close) struct box box = BOX_INIT;
    if (scope->operands.count == 0) {
        TRY(policy_scope_gather(scope, flags, &policy));
    } else {
        TRY(cli_find_box(&scope->state, &scope->operands, &box, err));
        TRY(policy_restore(&scope->state, &box, flags, &policy, err));
        TRY(grants_merge_for_box(&scope->state, &box, &policy, NULL, err));
    }
    AUTO_JSON *document = policy_to_shown_json(&policy);
    return print_policy(document, scope->json, err);
}

static int policy_show(char **argv)
{
    AUTO_SCOPE(scope);
    AUTO(policy_flags_free) struct policy_flags flags = { 0 };
    const struct usage usage = {
        .synopsis = "cordon policy show [OPTIONS] [BOX]",
        .summary =
            "Print the policy that a new box would get, or BOX has, with each value's source.",
        .groups = { { policy_options, &flags }, { policy_scope_options, &scope } },
        .max_operands = 1,
    };
    if (policy_scope_open(&scope, &usage, argv) < 0 || show(&scope, &flags) < 0)
        return say_error(&scope.err, EXIT_USAGE);
    return 0;
}

/* A file's name and place decide what it may set. */
static unsigned rights_of(const char *path)
{
    if (text_equal(path_name(path), PROJECT_POLICY))
        return 0;
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *folder = parent ? realpath(parent, NULL) : NULL;
    bool is_profile = folder && text_equal(path_name(folder), PROFILE_FOLDER);
    return MAY_CONFIGURE_HOST | (is_profile ? MAY_DESCRIBE_AGENT : 0);
}

static int check(struct policy_scope *scope, const char *path)
{
    AUTO_BUF struct buf content = { 0 };
    TRY(policy_file_read(path, &content, &scope->err));
    return policy_scope_try(scope, path, &content, rights_of(path));
}

static int policy_check_file(char **argv)
{
    AUTO_SCOPE(scope);
    const struct usage usage = {
        .synopsis = "cordon policy check FILE",
        .summary = "Check a policy file, a project's .cordon.yaml or a profile.",
        .groups = { { policy_scope_options, &scope } },
        .min_operands = 1,
        .max_operands = 1,
    };
    if (policy_scope_open(&scope, &usage, argv) < 0)
        return say_error(&scope.err, EXIT_USAGE);
    const char *path = scope.operands.items[0];
    bool valid = check(&scope, path) >= 0;
    if (!valid)
        say_error(&scope.err, EXIT_USAGE);
    else if (!scope.json)
        say("%s is valid", path);
    AUTO_JSON *report = json_pack("{so sb so}", "file", json_lossy(path), "valid", valid, "error",
                                  json_lossy(valid ? NULL : scope.err.text));
    if (scope.json && json_print(report, &scope.err) < 0)
        return say_error(&scope.err, EXIT_USAGE);
    return valid ? 0 : EXIT_USAGE;
}

static int import(struct policy_scope *scope, const char *path)
{
    struct error *err = &scope->err;
    AUTO_BUF struct buf content = { 0 };
    AUTO_NODE struct node settings = { 0 };
    AUTO_JSON *document = NULL;
    AUTO_STRLIST struct strlist notes = { 0 };
    TRY(policy_file_read(path, &content, err));
    /* JSON is YAML, and that reader knows lines, repeated keys and Windows' encodings. */
    TRY(node_from_yaml(buf_text(&content), content.len, path, &settings, err));
    TRY(import_srt(&settings, &document, &notes, err));
    for (size_t i = 0; i < notes.count; i++)
        say("%s", notes.items[i]);
    if (json_array_size(json_object_get(json_object_get(document, "network"), "rules")) > 0)
        say("a host that had no port gets 443 only; add a rule for each other port that you use");
    return print_policy(document, scope->json, err);
}

static int policy_import(char **argv)
{
    AUTO_SCOPE(scope);
    const struct usage usage = {
        .synopsis = "cordon policy import FILE",
        .summary = "Print a policy made from sandbox-runtime's settings (~/.srt-settings.json).",
        .groups = { { policy_scope_options, &scope } },
        .min_operands = 1,
        .max_operands = 1,
    };
    if (policy_scope_open(&scope, &usage, argv) < 0 || import(&scope, scope.operands.items[0]) < 0)
        return say_error(&scope.err, EXIT_USAGE);
    return 0;
}

int verb_policy(char **argv)
{
    static const struct verb verbs[] = {
        { "show", policy_show, "print the merged policy, each value with its source" },
        { "check", policy_check_file, "check a policy file" },
        { "learn", verb_policy_learn, "print the narrowest policy that covers what a box did" },
        { "import", policy_import, "translate the settings of Anthropic's sandbox-runtime" },
        { 0 },
    };
    return verbs_dispatch("cordon policy", verbs, argv);
}
