/* cordon-scan, which `cordon scan` executes. It confines itself, finds the files (search.c), reads
 * each by its format (formats.c), and prints a report (report.c). */
#include "confined/scan/formats.h"
#include "confined/scan/report.h"
#include "confined/scan/search.h"
#include "lib/base/options.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/confine/identity.h"
#include "lib/confine/self.h"

#include <linux/capability.h>
#include <sys/prctl.h>

struct scan_flags {
    const char *min_score;
    struct strlist excluded;
    bool json;
    bool sarif;
};

static const struct option_spec options[] = {
    { "min-score", OPTION_TEXT, offsetof(struct scan_flags, min_score), "N",
      "exit 1 if the score is below N, from 0 to 100" },
    { "exclude", OPTION_LIST, offsetof(struct scan_flags, excluded), "PATTERN",
      "leave files or folders out of a search; repeats" },
    { "json", OPTION_FLAG, offsetof(struct scan_flags, json), NULL, "print JSON" },
    { "sarif", OPTION_FLAG, offsetof(struct scan_flags, sarif), NULL, "print SARIF 2.1.0" },
    { 0 },
};

static int print_report(const struct scan_flags *flags, const json_t *report, struct error *err)
{
    if (!flags->sarif)
        return flags->json ? json_print(report, err) : report_print_text(report, err);
    AUTO_JSON *sarif = report_sarif(report);
    return json_print(sarif, err);
}

/* A scanned file may include any other, so the process can still read whatever its user can. The
 * filter alone denies writing, sockets and new processes, so a scan also runs on kernels without
 * Landlock, such as gVisor's. Landlock adds that other processes cannot be read through /proc. */
static int confine(struct error *err)
{
    /* If this fails, only a file in UTF-16 is refused, with a message that says so. */
    text_decode_preload();
    /* Root keeps one of these two, to read other users' files. A container may lack `reading`. */
    const uint32_t reading = 1U << CAP_DAC_READ_SEARCH, overriding = 1U << CAP_DAC_OVERRIDE;
    if ((capabilities_set(reading, reading) < 0 && capabilities_set(overriding, overriding) < 0 &&
         capabilities_set(0, 0) < 0) ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail(err, -errno, "cannot drop privileges: %m");
    if (landlock_abi(NULL) > 0)
        TRY(landlock_restrict(&(struct path_rule){ "/", ACCESS_READ }, 1, err));
    return filter_load(&filter_scan, err);
}

/* Gives the exit code, unless it fails. */
static int grade(struct scan *scan, const struct scan_flags *flags, const struct strlist *paths)
{
    uint64_t least = 0;
    if (flags->json && flags->sarif)
        return fail(&scan->err, -EINVAL, "give --json or --sarif, not both");
    if (flags->min_score && parse_number(flags->min_score, 100, &least) < 0)
        return fail(&scan->err, -EINVAL, "--min-score takes a whole number from 0 to 100");
    if (confine(&scan->err) < 0)
        return fail_within(&scan->err, "the scan cannot confine itself, so it read no file");
    for (size_t i = 0; i < paths->count; i++)
        TRY(search_path(scan, paths->items[i], &flags->excluded));
    TRY(scan_finish(scan));

    AUTO_JSON *report = report_build(scan);
    TRY(report ? print_report(flags, report, &scan->err) : fail_memory(&scan->err));
    int score = report_number(report, "score");
    if (score >= (int)least)
        return 0;
    say("the score of %d is below --min-score %d", score, (int)least);
    return EXIT_REFUSED;
}

static int verb_scan(char **argv)
{
    struct scan_flags flags = { 0 };
    const struct usage usage = {
        .synopsis = "cordon scan PATH... [--min-score N] [--exclude PATTERN] [--sarif | --json]",
        .summary =
            "Grade how well Compose files, Kubernetes manifests, devcontainer.json, Dockerfiles\n"
            "and `docker inspect` output contain their workloads. A folder is searched for them,\n"
            "and - is standard input.",
        .groups = { { options, &flags } },
        .min_operands = 1,
        .max_operands = ANY_NUMBER,
    };
    AUTO_STRLIST struct strlist paths = { 0 };
    AUTO(scan_free) struct scan scan = { .load = search_load };
    int result = options_parse(&usage, argv, &paths, &scan.err);
    if (result == 0)
        result = grade(&scan, &flags, &paths);
    strlist_free(&flags.excluded);
    return result < 0 ? say_error(&scan.err, EXIT_USAGE) : result;
}

int main(int argc, char **argv)
{
    static const struct verb verbs[] = { { "scan", verb_scan, "grade container configurations" },
                                         { 0 } };
    return argc < 1 ? EXIT_USAGE : verbs_dispatch("cordon-scan", verbs, argv);
}
