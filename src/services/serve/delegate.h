/* Runs the `cordon` beside this program. Whatever needs a key, or reads what a box left behind,
 * happens in that process and not in the one that faces the network. */
#pragma once

#include "lib/base/json.h"

#define ANSWER_MAX (64 * MIB)

/* WORDS follow "cordon". ATTACHED is NULL, or has descriptors 2, 3 and 4, where -1 is /dev/null.
 * Gives the exit code, with standard output in OUT. If that code is not 0, ERR has the reason. */
int cordon_run(char *const *words, const int attached[3], struct buf *out, struct error *err);
/* The same, but any exit code other than 0 is a failure: -EINVAL for bad usage, else -EBUSY. */
int cordon_do(char *const *words, struct buf *out, struct error *err);
/* For a verb that prints JSON also when its answer is negative. A verb that fails with no answer
 * gives -EBUSY. */
int cordon_ask(char *const *words, const int attached[3], json_t **answer, struct error *err);

#define WORDS(...) ((char *const[]){ __VA_ARGS__, NULL })
