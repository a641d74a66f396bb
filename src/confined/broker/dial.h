/* Connects to the first of a name's addresses that answers, racing IPv4 and IPv6. */
#pragma once

#include "confined/broker/resolve.h"

struct dial;

/* Dials exactly the addresses in LOOKUP. ON_DONE runs from the loop. */
struct dial *dial_start(struct event_base *loop, const struct lookup *lookup, uint16_t port,
                        void (*on_done)(void *owner), void *owner);
/* Gives the connected socket, which the caller then owns, -EINPROGRESS, or the last error. */
int dial_take(struct dial *dial);
/* Sets *DIAL, which may be NULL, to NULL. */
void dial_free(struct dial **dial);
