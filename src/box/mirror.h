/* The guest's side of lib/link/mirror.h: finds and sends the changes in the writable folders. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strlist.h"

struct mirror;

/* Records the present state of PATHS, which the host has already. *SOCKET is the host's end. */
int mirror_new(const struct strlist *paths, struct mirror **mirror, int *socket, struct error *err);
void mirror_free(struct mirror **mirror);
/* Sends the changes at intervals and on request, until the socket closes. */
int mirror_serve(struct mirror *mirror, struct error *err);
