/* The message, at a box's start, that lists the files hidden from the box. */
#pragma once

#include "lib/base/strlist.h"

/* Each item is a path, perhaps with a prefix such as PART_OF. Paths in read paths are absolute. */
void say_hidden(const struct strlist *from_copy, const struct strlist *from_overlays);
