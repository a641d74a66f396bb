/* Running a command in a throw-away fork of a box, for `cordon compare`. */
#pragma once

#include "host/state/box.h"

/* Gives the command's exit code; a failure of Cordon's own is a negative errno. What the command
 * prints goes to standard error, escaped, with the box's name before each line. */
int check_run(const struct state *state, const struct box *box, char *const *argv,
              struct error *err);
