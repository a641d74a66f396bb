/* The guest's side of lib/link/mirror.h: finds what has changed in the writable folders, and sends
 * it.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strlist.h"

struct mirror;

/* Notes what the folders at PATHS hold now, which the host has already. *SOCKET is the host's end.
 */
int mirror_new(const struct strlist *paths, struct mirror **mirror, int *socket, struct error *err);
void mirror_free(struct mirror **mirror);
/* Sends rounds until the other end has gone. */
int mirror_serve(struct mirror *mirror, struct error *err);
