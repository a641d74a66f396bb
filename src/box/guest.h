/* Init as the first program of a virtual machine. The kernel's pid 1 builds the box and stays
 * outside it, as root. guest_boot returns in a child, the box's own pid 1, which continues as on
 * any other tier. */
#pragma once

#include "box/init.h"

int guest_boot(const struct platform *platform, struct error *err);
int guest_on_mirror(void *init, struct stream **stream, struct reader *fields);
/* True once the guest's kernel has killed a process for lack of memory. */
bool guest_ran_out(void);

/* guest_root.c. The box's own files must be mounted on GUEST_OWN, and any system disk on
 * GUEST_SYSTEM_DISK. Adds the paths of the writable folders, in the new root, to WRITABLE. */
#define GUEST_OWN "/own"
#define GUEST_SYSTEM_DISK "/system"
#define GUEST_ROOT "/box"
int guest_build_root(struct reader *plan, struct strlist *writable, struct error *err);
int guest_enter_root(struct error *err);
