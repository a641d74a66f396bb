/* `cordon policy`. Its subcommand `learn` is in policy_learn.c. */
#include "cli/policy_scope.h"
#include "cli/verbs.h"
#include "host/approvals/grants.h"
#include "host/config/policy_files.h"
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

static int show(struct call *call, struct error *err)
{
    AUTO(policy_free) struct policy policy = { 0 };
    if (call->operands.count == 0) {
        TRY(policy_scope_gather(call, &policy, err));
    } else {
        TRY(cli_find_box(&call->state, &call->operands, &call->box, err));
        TRY(policy_restore(&call->state, &call->box, call->flags, &policy, err));
        TRY(grants_merge_for_box(&call->state, &call->box, &policy, NULL, err));
    }
    AUTO_JSON *document = policy_to_shown_json(&policy);
    return print_policy(document, call->json, err);
}

static int policy_show(char **argv)
{
    AUTO(policy_flags_free) struct policy_flags flags = { 0 };
    struct call call = { show, NEEDS_WORKSPACE, &flags, .failure_code = EXIT_USAGE };
    const struct usage usage = {
        .synopsis = "cordon policy show [OPTIONS] [BOX]",
        .summary =
            "Print the policy that a new box would get, or BOX has, with each value's source.",
        .groups = { { policy_options, &flags }, { policy_scope_options, &call } },
        .max_operands = 1,
    };
    return call_perform(&call, &usage, argv);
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

static int check(struct call *call, struct error *err)
{
    const char *path = call->operands.items[0];
    AUTO_BUF struct buf content = { 0 };
    bool valid = policy_file_read(path, &content, err) >= 0 &&
                 policy_scope_try(call, path, &content, rights_of(path), err) >= 0;
    if (!valid)
        say_error(err, EXIT_USAGE);
    else if (!call->json)
        say("%s is valid", path);
    AUTO_JSON *report = json_pack("{so sb so}", "file", json_lossy(path), "valid", valid, "error",
                                  json_lossy(valid ? NULL : err->text));
    if (call->json)
        TRY(json_print(report, err));
    return valid ? 0 : EXIT_USAGE;
}

static int policy_check_file(char **argv)
{
    struct call call = { check, NEEDS_WORKSPACE, .failure_code = EXIT_USAGE };
    const struct usage usage = {
        .synopsis = "cordon policy check FILE",
        .summary = "Check a policy file, a project's .cordon.yaml or a profile.",
        .groups = { { policy_scope_options, &call } },
        .min_operands = 1,
        .max_operands = 1,
    };
    return call_perform(&call, &usage, argv);
}

static int import(struct call *call, struct error *err)
{
    const char *path = call->operands.items[0];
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
    return print_policy(document, call->json, err);
}

static int policy_import(char **argv)
{
    struct call call = { import, NEEDS_WORKSPACE, .failure_code = EXIT_USAGE };
    const struct usage usage = {
        .synopsis = "cordon policy import FILE",
        .summary = "Print a policy made from sandbox-runtime's settings (~/.srt-settings.json).",
        .groups = { { policy_scope_options, &call } },
        .min_operands = 1,
        .max_operands = 1,
    };
    return call_perform(&call, &usage, argv);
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
