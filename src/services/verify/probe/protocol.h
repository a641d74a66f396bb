/* What the verifier and cordon-probe say to each other. A step is a list of words: the probe's
 * command line, or, after `cordon-probe serve`, a strlist behind its length on standard input. Each
 * step gets one line on standard output: the mark, an outcome, a space, and some bytes in hex. */
#pragma once

#define ANSWER_MARK "cordon-probe:"
#define ANSWER_BYTES_MAX 8192

enum outcome {
    OUTCOME_DONE = 'd',    /* the operation worked */
    OUTCOME_REFUSED = 'r', /* it was tried, and the system said no */
    OUTCOME_BROKEN = 'b',  /* it could not be tried, which shows nothing */
};
