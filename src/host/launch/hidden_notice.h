/* The one line in which a start says what it hid. */
#pragma once

#include "lib/base/strlist.h"

/* Each item is a path, perhaps after words such as PART_OF. Those in read paths are absolute. */
void say_hidden(const struct strlist *from_copy, const struct strlist *from_overlays);
