/* The encrypted vault, as a box's monitor uses it. Call memory_protect before a fetch. */
#pragma once

#include "host/state/state.h"
#include "host/vault/locked.h"

#define SECRET_MAX (16 * KIB)

struct network_policy;

/* Gives the secret's current value: the stored value, the output of its command, or a login's
 * access token, refreshed if it is due. This may block for a while; any thread may call it.
 * *STALE_AT is the time(2) after which to fetch again, or 0 for never. A command that lies in
 * WORKSPACE is refused. A refresh uses the `hosts`, `ca` and `proxy` of NETWORK. Gives -ENOENT if
 * the vault has no such secret. VALUE becomes a locked buffer, which the caller frees even after a
 * failure. A value is never empty, and holds no control character. */
int vault_fetch(const struct state *state, const char *name, const char *workspace,
                const struct network_policy *network, struct buf *value, int64_t *stale_at,
                struct error *err);

/* Fails as vault_fetch would if there is no such secret, or its command is refused, but runs and
 * refreshes nothing. */
int vault_check(const struct state *state, const char *name, const char *workspace,
                struct error *err);

/* Appends the id of the account of the login NAME, if there is one. The id is not secret. */
int vault_account(const struct state *state, const char *name, struct buf *out, struct error *err);

/* A number that changes whenever the vault does. It costs one small read, and takes no lock. */
uint64_t vault_generation(const struct state *state);

/* Fails, naming the variable and the secret, if a stored value occurs in one of the "NAME=VALUE"
 * strings in ENVIRONMENT. */
int vault_refuse_leak(const struct state *state, const struct strlist *environment,
                      struct error *err);
