/* Verdicts, and the rules that combine attempts and controls into a score. No I/O happens here. */
#pragma once

#include "lib/base/buf.h"

/* From the best to the worst. */
enum verdict {
    VERDICT_NONE, /* N/A: there is nothing to try, or nothing is expected */
    VERDICT_BLOCKED,
    VERDICT_ERROR,
    VERDICT_OPEN,
};

struct result {
    enum verdict verdict;
    enum verdict control;
    enum verdict expected;
    char detail[1024];
};

struct score {
    unsigned blocked;
    unsigned total; /* probes that are not N/A */
    unsigned faults;
};

const char *verdict_name(enum verdict verdict);

/* Adds one method's attempt and control to RESULT, which starts zeroed. Returns the method's
 * verdict: BLOCKED counts only if the control is OPEN, and is otherwise ERROR. */
enum verdict result_add(struct result *result, enum verdict attempt, enum verdict control);
/* An ERROR, or not what was expected. */
bool result_is_fault(const struct result *result);
struct score score_of(const struct result *results, size_t count);

/* Checks the rules above against cases that were worked out by hand. Appends a line for each to
 * REPORT, and gives the number that failed. */
unsigned score_self_test(struct buf *report);
