/* Packs a folder into one file, which can travel between a submitter and a node, and unpacks it.
 * The folder or the file may be hostile, so cordon-mirror does the work, as UID if we are root. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/link/mirror.h"

/* Writes to NAME in DIR the changes that turn the folder BEFORE, or -1 for none, into ROOT. */
int tree_pack(int root, int before, uid_t uid, int dir, const char *name, struct error *err);
/* Applies such a file to ROOT, which UID owns. */
int tree_unpack(int root, uid_t uid, int dir, const char *name, struct error *err);
