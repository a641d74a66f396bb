/* Long output on a terminal. */
#pragma once

#include "lib/base/error.h"

#include <stdio.h>
#include <sys/types.h>

struct pager {
    FILE *out; /* standard output, if there is no pager */
    pid_t pid;
};

/* Starts $CORDON_PAGER, $PAGER or less, if standard output is a terminal. */
int pager_open(struct pager *pager, struct error *err);
/* Waits until the user has left it. */
void pager_close(struct pager *pager);

/* Copies a patch or its summary. On a terminal, or with ESCAPES, it is escaped, and then this
 * gives 1 if it only names some binary. On a terminal it is coloured if that is wanted. */
int patch_show(int patch, FILE *out, int terminal, bool escapes, struct error *err);
