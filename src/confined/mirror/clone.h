/* Copies a folder of a box for its fork, with all that a program in the box could tell apart:
 * modes, times, holes, hard links, FIFOs, user attributes, and an overlay's whiteouts. */
#pragma once

#include "lib/base/error.h"

/* Makes the empty folder TO a copy of FROM. LINKS is a folder for working files, which the caller
 * removes. The umask must be 0. */
int clone_folder(int from, int to, int links, struct error *err);
