/* `cordon doctor`: checks the host and the policy, and starts a box on each tier. */
#include "services/verify/doctor.h"

#include "host/tiers/gvisor/runsc.h"
#include "host/tiers/vm/qemu.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "services/verify/product.h"
#include "services/verify/verbs.h"

#include <time.h>

#define DAY_SECONDS 86400
#define OLD_ENGINE_DAYS 365

struct doctor {
    struct policy policy;
    struct lab lab;
    struct finding blocker; /* the first blocker found, if any */
    bool policy_tier_is_ready;
    json_t *checks, *tiers, *engines;
    int failed;
};

static const char *const health_names[] = { "ok", "note", "problem" };

static void doctor_free(struct doctor *doctor)
{
    lab_close(&doctor->lab);
    policy_free(&doctor->policy);
    json_decref(doctor->checks);
    json_decref(doctor->tiers);
    json_decref(doctor->engines);
}

static json_t *text_or_null(const char *text)
{
    return json_lossy(text[0] ? text : NULL);
}

static void add_check(struct doctor *doctor, const char *id, const struct finding *finding)
{
    if (finding->health == HEALTH_BLOCKER && doctor->blocker.health != HEALTH_BLOCKER)
        doctor->blocker = *finding;
    doctor->failed |= json_array_append_new(
        doctor->checks,
        json_pack("{s:s, s:s, s:o, s:o}", "id", id, "status", health_names[finding->health],
                  "detail", json_lossy(finding->detail), "fix", text_or_null(finding->fix)));
}

/* A policy that cannot be read stops every run, but the rest can still be checked. */
static int check_policy(struct doctor *doctor, struct error *err)
{
    struct finding finding = { 0 };
    struct error fault;
    const struct tier *tier;
    if (product_users_policy(&(struct policy_flags){ 0 }, &doctor->policy, &fault) == 0 &&
        tier_find(doctor->policy.tier, &tier, &fault) == 0) {
        finding_set(&finding, HEALTH_GOOD, "valid; it uses the %s tier", tier->name);
    } else {
        finding_set(&finding, HEALTH_BLOCKER, "cannot be used");
        finding_fix(&finding, "%s", fault.text);
        policy_free(&doctor->policy);
        TRY(policy_init(&doctor->policy, err));
    }
    add_check(doctor, "policy", &finding);
    return 0;
}

/* -1 unless the version holds the date of its release. */
static long age_in_days(const char *version)
{
    int date = (int)runsc_release_date(version);
    struct tm day = { .tm_year = date / 10000 - 1900,
                      .tm_mon = date / 100 % 100 - 1,
                      .tm_mday = date % 100 };
    return date == 0 ? -1 : (time(NULL) - timegm(&day)) / DAY_SECONDS;
}

static void add_engine(struct doctor *doctor, const char *name, const struct engine *engine)
{
    long age = age_in_days(engine->version);
    doctor->failed |=
        json_object_set_new(doctor->engines, name,
                            json_pack("{s:o, s:o, s:o}", "path", text_or_null(engine->path),
                                      "version", text_or_null(engine->version), "age_days",
                                      age < 0 ? json_null() : json_integer(age)));
    if (!engine->version[0])
        return;
    struct finding finding = { 0 };
    if (age < 0)
        finding_set(&finding, HEALTH_GOOD, "%s, %s", engine->path, engine->version);
    else
        finding_set(&finding, age > OLD_ENGINE_DAYS ? HEALTH_NOTE : HEALTH_GOOD,
                    "%s, %s, %ld days old", engine->path, engine->version, age);
    if (finding.health == HEALTH_NOTE)
        finding_fix(&finding,
                    "it lacks the security fixes made since; install a newer one and name it in "
                    "policy.yaml, under `engines: {%s: PATH}`",
                    name);
    add_check(doctor, name, &finding);
}

/* A tier counts as ready only if a box really starts, outside the lab's namespaces. */
static int start_box(struct doctor *doctor, const struct tier *tier, struct error *err)
{
    AUTO(target_free) struct target target = { 0 };
    if (doctor->blocker.health == HEALTH_BLOCKER)
        return fail(err, -ENOTSUP, "%s", doctor->blocker.fix);
    if (tier->is_machine)
        TRY(qemu_try_kvm(err));
    if (!doctor->lab.path)
        TRY(lab_open(&doctor->lab, &(struct strlist){ 0 }, err));
    TRY(product_on_tier(&doctor->lab, tier, &doctor->policy, &target, err));
    target.outside = true;
    return target_try_start(&target, err);
}

static void check_tier(struct doctor *doctor, const struct tier *tier)
{
    struct engine engine = { 0 };
    struct error fault;
    progress("starting a box on the %s tier", tier->name);
    bool is_ready = product_check_tier(tier, &doctor->policy, &engine, &fault) >= 0 &&
                    start_box(doctor, tier->runs_only_modules ? &tier_process : tier, &fault) == 0;
    if (tier->engine_name && !json_object_get(doctor->engines, tier->engine_name))
        add_engine(doctor, tier->engine_name, &engine);
    doctor->policy_tier_is_ready |= is_ready && text_equal(tier->name, doctor->policy.tier);
    doctor->failed |= json_array_append_new(
        doctor->tiers, json_pack("{s:s, s:b, s:o}", "name", tier->name, "ready", is_ready, "fix",
                                 json_lossy(is_ready ? NULL : fault.text)));
}

static int run_checks(struct doctor *doctor, struct error *err)
{
    for (size_t i = 0; i < HOST_CHECK_COUNT; i++) {
        struct finding finding = { 0 };
        host_checks[i].run(&finding);
        add_check(doctor, host_checks[i].id, &finding);
    }
    TRY(check_policy(doctor, err));
    for (size_t i = 0; tiers[i]; i++)
        check_tier(doctor, tiers[i]);
    progress_end();
    TRY(lab_check_interrupt(err));
    return doctor->failed ? fail_memory(err) : 0;
}

static void print_line(const char *name, const char *status, const char *text)
{
    AUTO_BUF struct buf shown = { 0 };
    text_escape(&shown, text, strlen(text), ESCAPE_LINE);
    printf("%-16s %-*s%s\n", name, text[0] ? 10 : 0, status, buf_text(&shown));
}

static void print_report(const struct doctor *doctor)
{
    size_t i;
    const json_t *row;
    json_array_foreach(doctor->checks, i, row) {
        print_line(json_text_at(row, "id"), json_text_at(row, "status"),
                   json_text_at(row, "detail"));
        if (json_text_at(row, "fix"))
            print_line("", "  fix:", json_text_at(row, "fix"));
    }
    printf("\n");
    json_array_foreach(doctor->tiers, i, row) {
        char name[32];
        const char *fix = json_text_at(row, "fix");
        snprintf(name, sizeof name, "%s tier", json_text_at(row, "name"));
        print_line(name, fix ? "not ready" : "ready", fix ? fix : "");
    }
}

int verb_doctor(char **argv)
{
    bool as_json = false;
    const struct usage usage = {
        .synopsis = "cordon doctor [--json]",
        .summary = "Say for each tier that it is ready, or how to make it so. Exits 1 if the tier "
                   "that\nyour policy uses is not.",
        .groups = { { json_option, &as_json } },
    };
    AUTO_STRLIST struct strlist operands = { 0 };
    AUTO(doctor_free)
    struct doctor doctor = {
        .lab = LAB_INIT, .checks = json_array(), .tiers = json_array(), .engines = json_object()
    };
    struct error err;
    if (options_parse(&usage, argv, &operands, &err) < 0)
        return say_error(&err, EXIT_USAGE);
    if (run_checks(&doctor, &err) < 0)
        return say_error(&err, EXIT_REFUSED);
    AUTO_JSON *report = json_pack("{s:s, s:O, s:O, s:O}", "version", CORDON_VERSION, "tiers",
                                  doctor.tiers, "engines", doctor.engines, "checks", doctor.checks);
    if (!as_json)
        print_report(&doctor);
    else if (json_print(report, &err) < 0)
        return say_error(&err, EXIT_REFUSED);
    return doctor.policy_tier_is_ready ? 0 : EXIT_REFUSED;
}
