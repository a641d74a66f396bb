#pragma once

#include "base/buf.h"
#include "store/state.h"

/* Appends settings with the name and address from the user's own git configuration, if any. */
int git_user_settings(const struct state *state, struct buf *out);
