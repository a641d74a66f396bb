/* A grant is what an approval gives: a JSON object that the host builds from a request's checked
 * fields, {"kind": "host", "secret", "read", "limit", "tool", "sudo" or "traffic", ...}. It is
 * recorded and stored exactly so. Two requests for an equal grant are one request. */
#pragma once

#include "host/state/box.h"
#include "lib/link/request.h"
#include "lib/policy/decide.h"

enum grant_scope {
    SCOPE_ONCE,
    SCOPE_BOX,
    SCOPE_ALWAYS,
};

/* What a grant is checked against: the vault, and the paths that a box may be lent. */
struct grant_site {
    const struct state *state;
    const char *workspace;
    bool has_snapshot;
};

static inline struct grant_site grant_site_of(const struct state *state, const struct box *box)
{
    return (struct grant_site){ state, box->workspace, box->has_snapshot };
}

struct request_id {
    char text[REQUEST_ID_LENGTH + 1];
};

/* A random id, for a request and the grant that it becomes. */
struct request_id request_id_new(void);
/* -EINVAL, with a sentence for the box, if the request is malformed. */
int grant_from_request(const struct request *request, json_t **grant, struct error *err);
bool grant_is(const json_t *grant, const char *kind);
uint16_t grant_port(const json_t *grant);
/* The placeholder of the secret that GRANT is for, or "". */
struct placeholder grant_placeholder(const struct box *box, const json_t *grant);
/* Fails if the path of a "read" cannot be granted. */
int grant_check_path(struct grant_site site, const json_t *grant, struct error *err);
/* True if the running box would not notice GRANT. */
bool grant_needs_restart(const json_t *grant);
/* Widens POLICY by GRANT, which approval ID gave. Traffic leaves it as it is. */
int grant_apply(struct grant_site site, const json_t *grant, const char *id, enum grant_scope scope,
                struct policy *policy, struct error *err);
/* Fails if grant_apply would, or if POLICY would then be invalid as a whole. */
int grant_try(struct grant_site site, const json_t *grant, const char *id, enum grant_scope scope,
              const struct policy *policy, struct error *err);
/* Takes out the rules of --once that match QUESTION, or all of them if it is NULL. */
bool grants_spend(struct policy *policy, const struct question *question);
/* True if RULE is about the host and port of GRANT. */
bool rule_concerns(const struct rule *rule, const json_t *grant);
/* True if RULE allows, for good, every request to the host and port of GRANT. */
bool rule_opens(const struct rule *rule, const json_t *grant);
