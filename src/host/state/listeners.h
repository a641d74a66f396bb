/* The TCP ports on which Cordon itself listens, which no policy may open to a box. Each is a file,
 * listeners/PORT in the state folder, that the listening process keeps locked. */
#pragma once

#include "host/state/state.h"

/* To be called before listening. Gives a descriptor; the mark lasts until that is closed. */
int listener_mark(const struct state *state, uint16_t port, struct error *err);
/* For a port on this machine: fails, with the reason, if it is marked or that cannot be told. */
int listener_refuse(const struct state *state, uint16_t port, struct error *err);
