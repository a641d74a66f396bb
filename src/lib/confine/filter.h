/* Seccomp filters. Each is a table of rules in filters/, which the build compiles to BPF. */
#pragma once

#include "lib/base/error.h"

#include <linux/filter.h>

/* For a box on the process tier, and for other programs that we run confined. */
extern const struct sock_fprog filter_box;
/* For the programs that read what a box wrote. */
extern const struct sock_fprog filter_files;
/* For writing out a tree that another machine sent. */
extern const struct sock_fprog filter_unpack;
/* For copying a box's folder for a fork. */
extern const struct sock_fprog filter_clone;
/* For unpacking what a set-up built. */
extern const struct sock_fprog filter_setup;
extern const struct sock_fprog filter_gate, filter_broker;
/* For the half of cordon-login that talks to a token endpoint. */
extern const struct sock_fprog filter_login;
/* For the commands in a box that has a kernel of its own. */
extern const struct sock_fprog filter_guest;
extern const struct sock_fprog filter_mirror, filter_scan, filter_usage, filter_yaml;
/* For a box with a limit on its processors, beside its other filters. */
extern const struct sock_fprog filter_affinity;
/* For QEMU 7's virtiofsd. */
extern const struct sock_fprog filter_no_groups;
/* These confine nothing: they work around bugs in overlays and in runsc. */
extern const struct sock_fprog filter_layers, filter_runsc_layers, filter_runsc_attributes,
    filter_runsc_no_listener, filter_runsc_owner;

/* Needs no_new_privs, or CAP_SYS_ADMIN. */
int filter_load(const struct sock_fprog *filter, struct error *err);
/* As filter_load, for a filter with NOTIFY rules. Gives the descriptor that receives those
 * calls. */
int filter_listen(const struct sock_fprog *filter, struct error *err);
