/* The user's git identity, for a box's /etc/gitconfig. */
#pragma once

#include "lib/base/buf.h"

/* Appends settings with the name and address from the user's own git configuration, if any. */
int git_user_settings(struct buf *out);
