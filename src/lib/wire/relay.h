/* Joins two streams, so that each one's bytes, end and cut reach the other. */
#pragma once

#include "lib/wire/stream.h"

/* Takes both streams, even when it fails or one is NULL. ON_DONE, which may be NULL, runs when both
 * directions are over and all that could be delivered has been, just before either stream is
 * closed; it does not run after a failure. */
int relay_start(struct stream *one, struct stream *other,
                void (*on_done)(void *owner, bool was_cut), void *owner);
