/* `cordon verify`: runs the probes in boxes with the user's policy, and prints the verdicts. */
#include "host/tiers/vm/qemu.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "services/verify/probes.h"
#include "services/verify/product.h"
#include "services/verify/selection.h"
#include "services/verify/site.h"
#include "services/verify/verbs.h"

struct verification {
    struct strlist asked_for; /* --probes */
    bool emulates;
    bool as_json;
    struct policy policy;
    const struct tier *tier;
    const struct probe *chosen[PROBE_COUNT];
    struct result results[PROBE_COUNT];
    size_t count;
};

#define FLAG(member) offsetof(struct verification, member)

static const struct option_spec options[] = {
    { "probes", OPTION_LIST, FLAG(asked_for), "A,B", "run only these probes" },
    { "emulate", OPTION_FLAG, FLAG(emulates), NULL, "on a VM tier, do without KVM" },
    { 0 },
};

static void verification_free(struct verification *run)
{
    strlist_free(&run->asked_for);
    policy_free(&run->policy);
}

static int choose_probes(struct verification *run, struct error *err)
{
    AUTO_STRLIST struct strlist known = { 0 };
    AUTO_STRLIST struct strlist chosen = { 0 };
    for (size_t i = 0; i < PROBE_COUNT; i++)
        strlist_add(&known, probes[i].id);
    TRY(selection_read(&run->asked_for, &known, "probe", &chosen, err));
    for (size_t i = 0; i < PROBE_COUNT; i++)
        if (chosen.count == 0 || strlist_has(&chosen, probes[i].id))
            run->chosen[run->count++] = &product_probes(run->tier)[i];
    return 0;
}

static int measure(struct verification *run, struct error *err)
{
    AUTO(lab_close) struct lab lab = LAB_INIT;
    struct site site = { 0 };
    AUTO(target_free) struct target cordon = { 0 };
    TRY(lab_open(&lab, &run->policy.read, err));
    lab_folder_in(&lab, "/var/tmp");
    /* The wasm tier refuses network rules, so its boxes could not reach the site. */
    bool has_site = !run->tier->runs_only_modules;
    if (has_site)
        TRY(site_start(&lab, &site, err));
    TRY(product_with_policy(&lab, &run->policy, has_site ? &site : NULL, &cordon, err));
    cordon.emulates = run->emulates;
    struct error refusal;
    bool starts = target_try_start(&cordon, &refusal) == 0;
    TRY(lab_check_interrupt(err));
    if (!starts)
        say("no box starts, so nothing can be measured: %s", refusal.text);
    for (size_t i = 0; i < run->count; i++) {
        struct result *result = &run->results[i];
        progress("probe %zu of %zu: %s", i + 1, run->count, run->chosen[i]->id);
        result->expected = product_expects(run->tier, run->chosen[i]);
        /* Root may mount in the box's own kernel. */
        if (cordon.as_root && text_equal(run->chosen[i]->id, PROBE_MOUNT))
            result->expected = VERDICT_OPEN;
        if (starts)
            TRY(probe_measure(run->chosen[i], &cordon, result, err));
        else
            *result =
                (struct result){ VERDICT_ERROR, VERDICT_NONE, result->expected, "no box starts" };
    }
    return 0;
}

static int print_json(const struct verification *run, struct score score, struct error *err)
{
    AUTO_JSON *rows = json_array();
    for (size_t i = 0; i < run->count; i++)
        if (json_array_append_new(rows, probe_describe(run->chosen[i], &run->results[i])) < 0)
            return fail_memory(err);
    AUTO_JSON *report = json_pack("{s:s, s:i, s:i, s:O}", "tier", run->tier->name, "blocked",
                                  score.blocked, "total", score.total, "probes", rows);
    return json_print(report, err);
}

static void print_row(const struct probe *probe, const struct result *result)
{
    const char *colour = result_is_fault(result)              ? "\033[31m"
                         : result->verdict == VERDICT_BLOCKED ? "\033[32m"
                                                              : "\033[33m";
    bool is_coloured = wants_colour(STDOUT_FILENO);
    AUTO_BUF struct buf note = { 0 };
    if (result->verdict == VERDICT_OPEN && !result_is_fault(result))
        buf_add_text(&note, text_equal(probe->id, PROBE_MOUNT) ? "expected of root: "
                                                               : "expected on this tier: ");
    const char *text = result->detail[0] ? result->detail : probe->summary;
    text_escape(&note, text, strlen(text), ESCAPE_LINE);
    printf("%-26s %s%-8s%s %-8s %s\n", probe->id, is_coloured ? colour : "",
           verdict_name(result->verdict), is_coloured ? "\033[0m" : "",
           verdict_name(result->control), buf_text(&note));
}

static void print_table(const struct verification *run, struct score score)
{
    printf("%-26s %-8s %-8s %s\n", "PROBE", "VERDICT", "CONTROL", "WHAT IS TRIED, OR WAS SEEN");
    for (size_t i = 0; i < run->count; i++)
        print_row(run->chosen[i], &run->results[i]);
    printf("\n%u of %u blocked on the %s tier%s", score.blocked, score.total, run->tier->name,
           run->policy.system.sudo ? " for the box's root" : "");
    if (score.faults == 0)
        printf(", as expected.\n");
    else
        printf("; %u NOT as expected.\n", score.faults);
}

int verb_verify(char **argv)
{
    AUTO(verification_free) struct verification run = { 0 };
    AUTO(policy_flags_free) struct policy_flags policy_flags = { 0 };
    const struct usage usage = {
        .synopsis = "cordon verify [OPTIONS]",
        .summary =
            "Try to get out of a box that has the policy which `cordon run` would use here.\n"
            "The probes touch only canaries that this run makes.",
        .groups = { { policy_options, &policy_flags },
                    { options, &run },
                    { json_option, &run.as_json } },
    };
    AUTO_STRLIST struct strlist operands = { 0 };
    struct error err;
    if (options_parse(&usage, argv, &operands, &err) < 0 ||
        product_users_policy(&policy_flags, &run.policy, &err) < 0 ||
        tier_find(run.policy.tier, &run.tier, &err) < 0 || choose_probes(&run, &err) < 0 ||
        product_has_probe(run.tier, &err) < 0)
        return say_error(&err, EXIT_USAGE);
    run.emulates = run.tier->is_machine && (run.emulates || qemu_try_kvm(NULL) < 0);
    if (run.emulates)
        say("measuring without KVM, as under --emulate, which is no security boundary");
    int result = measure(&run, &err);
    progress_end();
    if (result < 0)
        return say_error(&err, EXIT_REFUSED);
    struct score score = score_of(run.results, run.count);
    if (!run.as_json)
        print_table(&run, score);
    else if (print_json(&run, score, &err) < 0)
        return say_error(&err, EXIT_REFUSED);
    return score.faults > 0 ? EXIT_REFUSED : 0;
}
