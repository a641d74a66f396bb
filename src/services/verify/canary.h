/* Canaries: files and listeners that a run creates, to see whether a probe reaches them. */
#pragma once

#include "services/verify/lab.h"

#include <sys/types.h>

/* Writes a file. Any missing folders are created, and every user can enter them. */
int canary_plant(const char *path, const void *bytes, size_t len, mode_t mode, struct error *err);
int canary_folder(const char *path, struct error *err);
/* True if the file at PATH holds TEXT. */
bool canary_contains(const char *path, const char *text);

/* These four return a non-blocking descriptor for canary_received. */
int canary_listen_at(const char *path, struct error *err);
/* NAME starts with "@". */
int canary_listen_abstract(const struct lab *lab, const char *name, struct error *err);
/* Takes over FD, a TCP or UDP socket. If *PORT is 0, it receives the port that was chosen. */
int canary_listen_on(int fd, struct in_addr address, uint16_t *port, struct error *err);
/* The reading end of a new FIFO. */
int canary_fifo(const char *path, struct error *err);

/* True if TEXT has arrived at FD, or arrives within WAIT_MS. FD may be -1. */
bool canary_received(int fd, const char *text, int wait_ms);
