/* Who a process is: its uid, its namespaces and its capabilities. */
#pragma once

#include "lib/base/error.h"

#include <stdint.h>
#include <sys/types.h>

/* Any id but 0, so that an exec gives no capabilities back. */
#define ORDINARY_UID 1000

/* For root only: becomes UID, with the group of the same number and no other. */
int identity_assume(uid_t uid, struct error *err);

/* The root of a user namespace, as in a rootless container, is an ordinary user of the host, with
 * no unused uid to give away. This makes it one in name too, and leaves any other process as it is.
 */
void identity_settle(void);

/* Enters a new user namespace, and the other new namespaces in FLAGS, with the caller's own uid and
 * gid mapped to INSIDE. The process then has every capability there, until it drops them. */
int namespaces_enter(int flags, uid_t inside, struct error *err);
/* The same for a child, which is pid 1 if FLAGS has CLONE_NEWPID. It returns as fork does, and the
 * child must call namespaces_map first, with the ids that its parent had. */
pid_t namespaces_fork(int flags, struct error *err);
int namespaces_map(uid_t outside_uid, gid_t outside_gid, uid_t inside, struct error *err);

/* Brings up loopback in a new network namespace. */
int loopback_enable(struct error *err);
/* Part of that: adds 127.0.0.2, as glibc's AI_ADDRCONFIG finds no name while 127.0.0.1 is alone. */
int loopback_add_address(struct error *err);
/* Drops every capability for good, and sets no_new_privs. */
int capabilities_drop(struct error *err);
/* The same, but the process may take up RESERVE, a mask, with capabilities_set. No program that it
 * executes can. */
int capabilities_keep_in_reserve(uint32_t reserve, struct error *err);
int capabilities_set(uint32_t permitted, uint32_t effective);
/* The same, but those in the mask KEPT stay, and outlast an exec. */
int capabilities_keep(uint32_t kept, struct error *err);
/* No core dump, and no tracing or reading of this process's memory by its own user. */
int memory_protect(struct error *err);
