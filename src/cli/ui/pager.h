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
/* Waits until the user has left the pager. */
void pager_close(struct pager *pager);

/* Copies a patch or its summary. On a terminal, or with ESCAPES, the text is escaped, and the
 * result is 1 if the patch names a binary file without showing it. A terminal may get colours. */
int patch_show(int patch, FILE *out, int terminal, bool escapes, struct error *err);
