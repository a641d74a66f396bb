/* Puts the user's terminal in raw mode for a box, and makes sure that it is restored. */
#pragma once

#include "host/control/terminal_filter.h"

#include <sys/types.h>

/* Makes the terminal raw, and gives the pid of a guard that restores it once *HOLD is closed, as it
 * is when this process dies. FILTER, in shared memory, tells the guard what the box left switched
 * on. */
pid_t raw_terminal_enter(const struct terminal_filter *filter, int *hold);
