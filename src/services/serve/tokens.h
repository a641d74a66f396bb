/* The two bearer tokens, kept in serve/tokens.json in the state folder. */
#pragma once

#include "host/state/state.h"

enum role {
    ROLE_ANYONE,
    ROLE_CLIENT,
    ROLE_APPROVER,
};

struct token {
    char text[80];
};

struct tokens {
    struct token client;
    struct token approver;
};

/* They are made on first use. */
int tokens_read(const struct state *state, struct tokens *tokens, struct error *err);

/* In constant time. OFFERED may be NULL. */
bool token_matches(const struct token *token, const char *offered);
/* What E2B calls the access token: it opens one box, and nothing else. */
struct token token_for_box(const struct tokens *tokens, const char *id);
