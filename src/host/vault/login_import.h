/* Copies an agent's own login into the vault. The agent's file is only read. */
#pragma once

#include "host/vault/login.h"

/* Gives 1, or 0 if the vault has this login already. -EINVAL if the file holds none. */
int login_import(const struct state *state, const struct login_provider *provider,
                 struct error *err);
