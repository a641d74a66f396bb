/* Files by directory descriptor. Each call gives a negative errno on failure, and every descriptor
 * is close-on-exec from birth. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/strlist.h"

#include <fcntl.h>
#include <sys/types.h>

/* Opens PATH without leaving DIR and without following any link. */
int open_beneath(int dir, const char *path, int flags);
int create_beneath(int dir, const char *path, int flags, mode_t mode);
/* Set only by a program that runs in a box, where that call is absent. */
extern int (*open_without_openat2)(int dir, const char *path, int flags, mode_t mode);
/* Makes each missing folder of PATH, also without following links, and opens the last. */
int make_folders_beneath(int dir, const char *path, mode_t mode);
/* Opens an absolute path that has no link in it. */
int open_exactly(const char *path, int flags);

/* For files that the user names: links are followed, and DIR may be AT_FDCWD. */
int file_read(int dir, const char *path, struct buf *out);
/* realpath of NAME in the folder FOLDER: a new string, or NULL with errno set. */
char *file_resolve(const char *folder, const char *name);
/* Where this system keeps its bundle of trusted CA certificates, or NULL. */
const char *file_of_system_roots(void);
/* Writes to a file that exists, as under /proc. */
int file_write_existing(int dir, const char *path, const char *text);

enum durability {
    SURVIVES_KILL,       /* by rename */
    SURVIVES_POWER_LOSS, /* by rename, with the file and its folder synced */
};

/* Atomically replaces NAME, directly in DIR, by a file of these bytes with mode 0600. */
int file_replace(int dir, const char *name, const void *bytes, size_t len, enum durability how);

/* Waits for an exclusive lock on NAME, which is made if need be. Closing the result unlocks. */
int file_lock(int dir, const char *name);
/* Removes NAME whatever it holds: any depth, any modes. A missing NAME is no failure. */
int tree_remove(int dir, const char *name);

/* True if an absolute PATH, or any link or folder on the way to it, lies in FOLDER, a resolved
 * path. Whoever can write there then decides what PATH means. */
bool file_passes_through(const char *path, const char *folder);
