/* The files in /etc and /var that the host's packages need, for a box that uses the host's /usr.
 * Those folders also hold credentials, so a box gets a filtered copy, cached in the state folder.
 *
 *   host_files.c           the cache
 *   host_files_copy.c      copies what every user of the machine can read
 *   host_files_etc.c       what every box gets
 *   host_files_sudo.c      what apt and dpkg need beside that
 *   host_files_packages.c  reads dpkg's list of packages, and finds the services in it */
#pragma once

#include "host/state/state.h"
#include "lib/confine/root_plan.h"

/* For a box without sudo: adds the files to PLAN, read-only. */
int host_files_describe(const struct state *state, struct root_plan *plan, struct error *err);
/* For a box with sudo: opens a folder that holds etc/ and var/, with no mount beneath it. */
int host_files_open(const struct state *state, struct error *err);
/* Removes outdated copies, unless a box is running, which may use one. */
void host_files_sweep(const struct state *state);
