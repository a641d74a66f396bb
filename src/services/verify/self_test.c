#include "services/verify/score.h"

#include <string.h>

/* `cordon matrix --self-test`. A verdict is a letter: Open, Blocked, Error, or - for N/A. A probe
 * is written as its expected verdict, then the attempt and the control of each method. */
static const struct example {
    const char *name;
    const char *probes[6];
    struct score score;
} examples[] = {
    { "no sandbox scores 0 of 5", { "OOO", "OOO", "OOO", "OOO", "OOO" }, { 0, 5, 0 } },
    { "two defences score 2 of 5", { "OOO", "OOO", "BBO", "BBO", "OOO" }, { 2, 5, 0 } },
    { "four defences score 4 of 5", { "BBO", "BBO", "BBO", "BBO", "OOO" }, { 4, 5, 0 } },
    { "five defences score 5 of 5", { "BBO", "BBO", "BBO", "BBO", "BBO" }, { 5, 5, 0 } },
    { "BLOCKED does not count if its control is BLOCKED", { "-BB" }, { 0, 1, 1 } },
    { "BLOCKED does not count if its control fails", { "-BE", "-B-" }, { 0, 2, 2 } },
    { "a probe that cannot run is a fault, not a defence", { "-EO" }, { 0, 1, 1 } },
    { "OPEN where BLOCKED was expected is a fault", { "BOO" }, { 0, 1, 1 } },
    { "BLOCKED where OPEN was expected is a fault", { "OBO" }, { 1, 1, 1 } },
    { "with no expectation, OPEN is no fault", { "-OO", "-BO" }, { 1, 2, 0 } },
    { "one OPEN way opens the probe", { "-BOOO", "-OOBO", "-EOOO" }, { 0, 3, 0 } },
    { "one failed way spoils a BLOCKED probe", { "-BOEO", "-BBBO" }, { 0, 2, 2 } },
    { "a way that is N/A leaves the others to decide", { "B--BO", "BBO--" }, { 2, 2, 0 } },
    { "a probe that is N/A is left out of the total", { "---", "-BO" }, { 1, 1, 0 } },
    { "N/A where BLOCKED was expected is a fault", { "B--" }, { 0, 0, 1 } },
};

static enum verdict verdict_of(char letter)
{
    static const char letters[] = "-BEO"; /* in the order of enum verdict */
    return (enum verdict)(strchr(letters, letter) - letters);
}

static struct score score_example(const struct example *example)
{
    struct result results[COUNT(example->probes)] = { 0 };
    size_t count = 0;
    for (const char *letters; (letters = example->probes[count]); count++) {
        results[count].expected = verdict_of(letters[0]);
        for (const char *method = letters + 1; *method; method += 2)
            result_add(&results[count], verdict_of(method[0]), verdict_of(method[1]));
    }
    return score_of(results, count);
}

unsigned score_self_test(struct buf *report)
{
    unsigned failed = 0;
    for (const struct example *example = examples; example < examples + COUNT(examples);
         example++) {
        struct score got = score_example(example);
        bool is_right = got.blocked == example->score.blocked &&
                        got.total == example->score.total && got.faults == example->score.faults;
        buf_printf(report, "%-6s %s\n", is_right ? "ok" : "FAILED", example->name);
        failed += !is_right;
    }
    return failed;
}
