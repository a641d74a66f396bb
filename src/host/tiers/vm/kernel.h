/* The guest's kernel, and the initramfs that it starts from. */
#pragma once

#include "host/tiers/engine.h"

/* Takes the file that `engines.kernel` names, else the newest of Debian's cloud kernels beside
 * Cordon or in /boot. It is boot/vmlinuz-VERSION in a tree that has [usr/]lib/modules/VERSION. */
int kernel_find(const struct policy *policy, struct engine *kernel, struct error *err);
/* Appends an archive of init, PLAN and the MODULES, which end with NULL, to OUT. */
int kernel_make_initramfs(const struct engine *kernel, const char *const *modules,
                          const struct buf *plan, struct buf *out, struct error *err);
