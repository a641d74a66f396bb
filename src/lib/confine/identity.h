/* Changes a process's uid, namespaces and capabilities. */
#pragma once

#include "lib/base/error.h"

#include <stdint.h>
#include <sys/types.h>

/* Any id but 0, so that an exec gives no capabilities back. */
#define ORDINARY_UID 1000

/* For root only: becomes UID, with the group of the same number and no other. */
int identity_assume(uid_t uid, struct error *err);

/* Root in a user namespace, as in a rootless container, is an ordinary user of the host, and has no
 * unused uid to give to a box. This moves such a process to ORDINARY_UID. It changes no other. */
void identity_leave_namespace_root(void);

/* Enters a new user namespace, and the other new namespaces in FLAGS, with the caller's own uid and
 * gid mapped to INSIDE. The process then has every capability there, until it drops them. */
int namespaces_enter(int flags, uid_t inside, struct error *err);
/* As namespaces_enter, for a new child, which is pid 1 if FLAGS has CLONE_NEWPID. Returns as fork
 * does. The child must first call namespaces_map, with its parent's ids. */
pid_t namespaces_fork(int flags, struct error *err);
int namespaces_map(uid_t outside_uid, gid_t outside_gid, uid_t inside, struct error *err);

/* Brings up loopback in a new network namespace. */
int loopback_enable(struct error *err);
/* Adds 127.0.0.2, because glibc's AI_ADDRCONFIG resolves no name if 127.0.0.1 is the only
 * address. */
int loopback_add_address(struct error *err);
/* Makes every address of a range local. ADDRESS is one of them, in host order. */
int loopback_add_range(uint32_t address, uint8_t prefix_bits, struct error *err);
/* Drops every capability for good, and sets no_new_privs. */
int capabilities_drop(struct error *err);
/* As capabilities_drop, but the mask RESERVE stays permitted, so that the process can turn it on
 * with capabilities_set. A program that it executes cannot. */
int capabilities_keep_in_reserve(uint32_t reserve, struct error *err);
int capabilities_set(uint32_t permitted, uint32_t effective);
/* As capabilities_drop, but the mask KEPT stays effective, also after an exec. */
int capabilities_keep(uint32_t kept, struct error *err);
/* No core dump, and no tracing or reading of this process's memory by its own user. */
int memory_protect(struct error *err);
