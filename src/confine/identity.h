/* Who a process is: its uid, its namespaces and its capabilities. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* For root only: becomes UID, with the group of the same number and no other. */
int identity_assume(uid_t uid, struct error *err);

/* Enters a new user namespace, and the other new namespaces in FLAGS, with the caller's own uid and
 * gid mapped to INSIDE. The process then has every capability there, until it drops them. */
int namespaces_enter(int flags, uid_t inside, struct error *err);
/* The same for a child, which is pid 1 if FLAGS has CLONE_NEWPID. It returns as fork does, and the
 * child must call namespaces_map first, with the ids that its parent had. */
pid_t namespaces_fork(int flags, struct error *err);
int namespaces_map(uid_t outside_uid, gid_t outside_gid, uid_t inside, struct error *err);

/* Brings up loopback in a new network namespace. */
int loopback_enable(struct error *err);
/* Drops every capability for good, and sets no_new_privs. */
int capabilities_drop(struct error *err);
/* No core dump, and no tracing or reading of this process's memory by its own user. */
int memory_protect(struct error *err);
