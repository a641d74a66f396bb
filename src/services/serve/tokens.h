/* The two bearer tokens, kept in serve/tokens.json in the state folder, and `cordon token`. */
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

/* Makes the tokens on first use. */
int tokens_read(const struct state *state, struct tokens *tokens, struct error *err);

/* Compares in constant time. PRESENTED may be NULL. */
bool token_matches(const struct token *token, const char *presented);
/* What E2B calls the access token: it opens one box, and nothing else. */
struct token token_for_box(const struct tokens *tokens, const char *id);
