/* A secret whose value is what a program on the host prints. */
#pragma once

#include "host/state/state.h"

#define COMMAND_TIME_LIMIT_S 30
/* How long a monitor goes on using what the command printed. */
#define COMMAND_CACHE_S 60

/* Refuses a program that cannot be run by its absolute path, and a command that an agent could
 * alter: one that names a file in the state folder, or in WORKSPACE unless that is NULL. */
int secret_command_check(const struct state *state, const struct strlist *command,
                         const char *workspace, struct error *err);
/* Runs a checked command. Its output, cleaned and checked, goes to VALUE, a locked buffer. */
int secret_command_run(const struct state *state, const struct strlist *command, struct buf *value,
                       struct error *err);
