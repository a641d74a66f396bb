/* A folder as a file of the records in lib/link/mirror.h. Either may be hostile, so each step is
 * done by a confined cordon-fleet that holds no key, and that root runs as UID. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/file.h"

#define FLEET_PROGRAM "cordon-fleet"
#define TREE_SIZE_MAX ((uint64_t)16 * 1024 * MIB)

/* Makes the file NAME in DIR say what turns the folder BEFORE, or with -1 an empty one, into ROOT.
 */
int tree_pack(int root, int before, uid_t uid, int dir, const char *name, struct error *err);
/* Carries out such a file on ROOT, which UID owns. */
int tree_unpack(int root, uid_t uid, int dir, const char *name, struct error *err);

/* The confined side: `cordon-fleet pack UID` and `cordon-fleet unpack UID`. */
int verb_pack(char **argv);
int verb_unpack(char **argv);
int tree_write(int root, int before, int out, struct error *err);
int tree_read(int in, int (*open_root)(uint64_t number), struct error *err);
