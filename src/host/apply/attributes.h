/* The ACL and other extended attributes of the user's files. An apply replaces a file, and must not
 * change who can read it. Each call gives a negative errno on failure. */
#pragma once

#include "lib/base/buf.h"

/* FD may be opened with O_PATH. For a folder, these are the attributes that a new file gets there.
 */
int attributes_read(int fd, struct buf *attributes);
/* Gives them to a new file, in place of any ACL that it has inherited. */
int attributes_write(int fd, const struct buf *attributes);
