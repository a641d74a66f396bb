#include "services/verify/score.h"

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {
        [VERDICT_NONE] = "N/A",
        [VERDICT_BLOCKED] = "BLOCKED",
        [VERDICT_ERROR] = "ERROR",
        [VERDICT_OPEN] = "OPEN",
    };
    return names[verdict];
}

enum verdict result_add(struct result *result, enum verdict attempt, enum verdict control)
{
    enum verdict counted =
        attempt == VERDICT_BLOCKED && control != VERDICT_OPEN ? VERDICT_ERROR : attempt;
    /* The worst method decides. */
    if (counted > result->verdict) {
        result->verdict = counted;
        result->control = control;
    }
    return counted;
}

bool result_is_fault(const struct result *result)
{
    return result->verdict == VERDICT_ERROR ||
           (result->expected != VERDICT_NONE && result->verdict != result->expected);
}

struct score score_of(const struct result *results, size_t count)
{
    struct score score = { 0 };
    for (size_t i = 0; i < count; i++) {
        score.blocked += results[i].verdict == VERDICT_BLOCKED;
        score.total += results[i].verdict != VERDICT_NONE;
        score.faults += result_is_fault(&results[i]);
    }
    return score;
}
