/* Has cordon-login renew a login in the vault. */
#pragma once

#include "store/login.h"

struct network_policy;

/* Waits for it. What cordon-login reads on its standard input is the host and port to dial in place
 * of the token endpoint ("" and 0 for none), the proxy's URL, and a list of files of roots. */
int login_renew(const struct state *state, const struct login_provider *provider,
                const struct network_policy *network, struct error *err);
