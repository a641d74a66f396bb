/* What `cordon init` proposes from a project's devcontainer.json. */
#pragma once

#include "lib/base/buf.h"

/* Appends a policy's `system` section, if the project has such a file. One that cannot be read is
 * passed over with a notice. */
int devcontainer_write_system(const char *workspace, struct buf *out);
