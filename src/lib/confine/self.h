/* How one of Cordon's own processes confines itself, before it reads a byte of hostile input. */
#pragma once

#include "lib/confine/filter.h"
#include "lib/confine/landlock.h"

#include <sys/types.h>

struct confinement {
    uid_t uid; /* the uid to change to, if started by root */
    bool keeps_network;
    const struct path_rule *rules;
    size_t rule_count;
    const struct sock_fprog *filter;
};

/* The process must have only one thread. Its parent-death signal is kept. */
int confine_self(const struct confinement *how, struct error *err);
/* For reading what a box wrote, or running a program that does. The process can read whatever RULES
 * allow, even at mode 000, and can make no socket or child. If root, it becomes UID and GID. */
int confine_file_reader(uid_t uid, gid_t gid, const struct path_rule *rules, size_t count,
                        struct error *err);
/* For writing in a box's FOLDER, whatever modes the box gave its files. No other file can be
 * opened. */
int confine_file_writer(uid_t uid, int folder, struct error *err);
/* As confine_file_reader, for a process that also writes a copy where RULES allow. */
int confine_file_cloner(uid_t uid, const struct path_rule *rules, size_t count, struct error *err);
/* For a process that resolves names and connects. It keeps the network, and can read only what libc
 * needs to resolve a name. */
int confine_resolver(uid_t uid, struct error *err);
