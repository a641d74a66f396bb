/* gVisor's terminals treat Ctrl-U as an ordinary character. This relays what the user types, and
 * turns Ctrl-U into enough backspaces to erase the line. */
#pragma once

#include "lib/wire/stream.h"

/* Takes KEYS, and TERMINAL, a terminal's master side, even when it fails. */
void line_kill_relay(struct event_base *loop, struct stream *keys, int terminal);
