/* The ACL and other extended attributes of the user's files. An apply replaces a file, and must not
 * change who can read it. Each call gives a negative errno on failure. */
#pragma once

#include "lib/base/buf.h"

/* FD may be an O_PATH descriptor. For a folder, reads what a new file there would inherit. */
int attributes_read(int fd, struct buf *attributes);
/* Sets the attributes on a new file, in place of any ACL that it has inherited. */
int attributes_write(int fd, const struct buf *attributes);
