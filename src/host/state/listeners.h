/* The TCP ports on which Cordon itself listens, which no policy may open to a box. Each is a file,
 * listeners/PORT in the state folder, that the listening process keeps locked. */
#pragma once

#include "host/state/state.h"

/* Call this before listening. The port stays marked until the returned descriptor is closed. */
int listener_mark(const struct state *state, uint16_t port, struct error *err);
/* For a port on this machine: fails if the port is marked, or if the mark cannot be checked. */
int listener_refuse(const struct state *state, uint16_t port, struct error *err);
