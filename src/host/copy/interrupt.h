/* Holds back Ctrl-C, SIGTERM, SIGHUP and SIGPIPE during work that must clear up after itself:
 *
 *     AUTO(interrupt_release) sigset_t before = interrupt_hold();
 *
 * The work gives up once one is pending, and the signal ends the process when it is released. */
#pragma once

#include <signal.h>
#include <stdbool.h>

sigset_t interrupt_hold(void);
bool interrupt_is_pending(void);
void interrupt_release(const sigset_t *before);
