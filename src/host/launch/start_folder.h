/* Chooses the folder in which a command starts in a box. */
#pragma once

#include "host/state/box.h"

/* The current folder, as a new string, if it lies in the box's workspace; otherwise NULL. */
char *start_folder(const struct box *box);
