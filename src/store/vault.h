/* The encrypted vault. */
#pragma once

#include "base/strlist.h"
#include "store/state.h"

#define SECRET_MAX (16 * KIB)

/* A secret's value, in locked and guarded memory, followed by a NUL. */
struct secret_value {
    char *text;
    size_t len;
};

void secret_value_free(struct secret_value *value);

/* The value to use now: stored, from the secret's command, or a login's access token, refreshed if
 * need be. So it may block for a while. *STALE_AT is the time(2) after which it should be fetched
 * again, or 0 for never. A command that lies in WORKSPACE is refused. -ENOENT, with the fix, if the
 * vault has no such secret. */
int vault_fetch(const struct state *state, const char *name, const char *workspace,
                struct secret_value *value, int64_t *stale_at, struct error *err);

/* A number that changes whenever the vault does. It costs one stat. */
uint64_t vault_generation(const struct state *state);

/* Fails, naming the variable and the secret, if a stored value occurs in one of the "NAME=VALUE"
 * strings in ENVIRONMENT. */
int vault_refuse_leak(const struct state *state, const struct strlist *environment,
                      struct error *err);
