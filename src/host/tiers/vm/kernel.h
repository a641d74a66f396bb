/* The guest's kernel, and the initramfs that it starts from. */
#pragma once

#include "host/tiers/engine.h"

/* Uses the file that `engines.kernel` names, else the newest Debian cloud kernel beside Cordon or
 * in /boot. The file must be boot/vmlinuz-VERSION in a tree with [usr/]lib/modules/VERSION. */
int kernel_find(const struct policy *policy, struct engine *kernel, struct error *err);
/* Appends an archive of init, PLAN and the kernel MODULES to OUT. MODULES ends with NULL. */
int kernel_make_initramfs(const struct engine *kernel, const char *const *modules,
                          const struct buf *plan, struct buf *out, struct error *err);
