/* Holds back Ctrl-C, SIGTERM, SIGHUP and SIGPIPE during work that must clear up after itself. The
 * work gives up once one is pending, and the signal ends the process when it is released. */
#pragma once

#include "lib/base/cleanup.h"

#include <signal.h>
#include <stdbool.h>

/* Until the end of the block. */
#define HOLD_INTERRUPTS \
    AUTO(interrupt_release) __attribute__((unused)) sigset_t unheld = interrupt_hold()

sigset_t interrupt_hold(void);
bool interrupt_is_pending(void);
void interrupt_release(const sigset_t *before);
