/* Describes a folder as the records of lib/link/mirror.h. */
#pragma once

#include "lib/base/error.h"

/* Writes to OUT the records that turn the folder BEFORE, or -1 for none, into ROOT. */
int pack_folder(int root, int before, int out, struct error *err);
