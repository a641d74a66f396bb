/* The child of cordon-login that resolves a name and connects to it, so that only a confined
 * process parses a name server's answers. It has the network, but no secret and none of the user's
 * files. */
#pragma once

#include "confined/login/route.h"
#include "confined/login/subprocess.h"

/* Forks the resolver, which sends nothing to the network until resolver_connect is called. */
int resolver_fork(struct route *route, struct subprocess *resolver, struct error *err);
/* Gives a socket that is connected to the token endpoint or the proxy, and ends the resolver. */
int resolver_connect(struct subprocess *resolver, struct error *err);
