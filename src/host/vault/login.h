/* A subscription login in the vault: an access token, which is the secret's value, and the refresh
 * token that renews it, which only cordon-login uses. */
#pragma once

#include "host/vault/vault.h"
#include "host/vault/vault_file.h"

#define LOGIN_PROGRAM "cordon-login"

/* A table of these ends with { 0 }. */
struct login_provider {
    const char *profile;
    const char *secret;
    const char *sign_in; /* the command that makes the agent's own login */
    /* Where the agent stores that login. */
    const char *folder_variable;
    const char *folder; /* in the home folder, unless the variable is set */
    const char *file;
    const char *object; /* the key of the JSON object that holds the next two keys */
    const char *access_key;
    const char *refresh_key;
    /* The OAuth token endpoint. */
    const char *host;
    const char *path;
    const char *client_id;
};

extern const struct login_provider login_providers[];

/* WORD names a profile or its secret. NULL if that profile has no login. */
const struct login_provider *login_provider_of(const char *word);

/* The strings point into the data that the login was read from. */
struct login {
    const char *access;
    const char *refresh;
    const char *account;  /* the id of the user's account, or ""; not secret */
    const char *imported; /* a digest of the refresh token that was imported */
    int64_t renew_at;     /* both in seconds since 1970 */
    int64_t expires_at;
};

/* Reads the body of a vault entry. */
int login_decode(const void *body, size_t len, struct login *login, struct error *err);
/* As vault_put. Afterwards VAULT points into freed memory, so the caller may only close it. */
int login_put(const struct state *state, struct vault *vault, const char *name,
              const struct login *login, struct error *err);
/* Runs cordon-login and waits for it. On its standard input, cordon-login gets the fields of
 * `struct route` in order, with a list of CA files in place of `roots`. */
int login_renew(const struct state *state, const struct login_provider *provider,
                const struct network_policy *network, struct error *err);

/* Sets `renew_at` and `expires_at`, for an access token that expires at EXPIRES_AT. */
void login_set_expiry(struct login *login, int64_t now, int64_t expires_at);
/* The `exp` of a JSON Web Token, unverified, or 0. */
int64_t token_expiry(const char *token);
