/* Has cordon-login renew a login in the vault. */
#pragma once

#include "host/vault/login.h"

struct network_policy;

/* Waits for it. On its standard input, cordon-login gets the fields of `struct route` in order,
 * with a list of files in place of the roots. */
int login_renew(const struct state *state, const struct login_provider *provider,
                const struct network_policy *network, struct error *err);
