/* How much disk a box uses. cordon-usage walks its files, and this waits for the answer. */
#pragma once

#include "host/state/box.h"

int box_disk_use(const struct box *box, uint64_t *used, struct error *err);
