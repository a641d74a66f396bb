#pragma once

#include "host/state/state.h"
#include "lib/base/buf.h"

/* Appends settings with the name and address from the user's own git configuration, if any. */
int git_user_settings(const struct state *state, struct buf *out);
