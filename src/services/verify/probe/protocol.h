/* The protocol between the verifier and cordon-probe. A step is a list of words: the probe's
 * arguments or, after `cordon-probe serve`, a length and a strlist on standard input. Each step is
 * answered by one line on standard output: the mark, an outcome, a space, and bytes in hex. */
#pragma once

#define ANSWER_MARK "cordon-probe:"
#define ANSWER_BYTES_MAX 8192

enum outcome {
    OUTCOME_DONE = 'd',    /* the operation worked */
    OUTCOME_REFUSED = 'r', /* the system refused the operation */
    OUTCOME_BROKEN = 'b',  /* the operation could not be tried, which proves nothing */
};
