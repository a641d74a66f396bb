/* Copying files, and setting the owner of the copies. Each call gives a negative errno on failure.
 */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

/* Copies the first SIZE bytes of FROM to OFFSET in TO, which holds nothing there yet. Blocks are
 * shared where the file system can, and holes stay holes. If FROM has shrunk, the rest is a hole.
 */
int copy_range(int from, int to, uint64_t offset, uint64_t size);
/* Makes the empty file TO a copy of FROM. */
int copy_whole(int from, int to, uint64_t size);
/* Makes the new file TO_NAME, with the content and time of FROM_PATH, and opens it. */
int copy_file(int from_dir, const char *from_path, int to_dir, const char *to_name, mode_t mode);
/* Sets the uid and gid of NAME in DIR ("" for DIR itself) to OWNER. Does nothing unless root. */
int chown_if_root(int dir, const char *name, uid_t owner);
/* Makes the missing parent folders of the file PATH. If root, gives every parent to OWNER. */
int make_owned_parents(int dir, char *path, uid_t owner);
