/* Canaries: files and listeners that a run makes, so that it can see whether a probe got to them.
 */
#pragma once

#include "services/verify/lab.h"

#include <sys/types.h>

/* Writes a file, with any folders that it needs, all of them open to every user. */
int canary_plant(const char *path, const void *bytes, size_t len, mode_t mode, struct error *err);
int canary_folder(const char *path, struct error *err);
/* True if the file at PATH holds TEXT. */
bool canary_holds(const char *path, const char *text);

/* These give a listener that does not block. */
int canary_listen_at(const char *path, struct error *err);
/* NAME starts with "@". */
int canary_listen_abstract(const struct lab *lab, const char *name, struct error *err);
/* Takes FD, a socket of either type. *PORT is the one to use, or 0 to be given one. */
int canary_listen_on(int fd, struct in_addr address, uint16_t *port, struct error *err);
/* The reading end of a new FIFO. */
int canary_fifo(const char *path, struct error *err);

/* True if TEXT has arrived at any of these, or arrives within WAIT_MS. FD may be -1. */
bool canary_heard(int fd, const char *text, int wait_ms);
