#pragma once

#include "host/state/box.h"

/* Where a command starts in the box: the current folder if it lies in the workspace, else NULL. */
char *start_folder(const struct box *box);
