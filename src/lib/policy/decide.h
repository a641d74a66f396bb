/* What a policy says of one request. The broker and `cordon why` share this. */
#pragma once

#include "lib/policy/policy.h"
#include "lib/policy/target.h"

struct question {
    const char *host; /* as authority_parse gives it */
    uint16_t port;
    const char *method; /* NULL for a connection whose bytes would pass unread */
    const char *target; /* the path as it was sent, with its query if it has one */
};

struct decision {
    enum rule_action action;
    const struct rule *rule; /* the one that decided; NULL if none matched */
    const char *secret;      /* from the matching rules, or NULL; never set with ACTION_DENY */
    /* The rule that gave it, or else one with a secret that a server might take the request to be
     * under; or NULL. No credential but that secret's placeholder may pass. */
    const struct rule *guard;
    bool is_private;
    bool reads_source; /* some matching rule has `role: source` */
    bool acts;         /* some matching rule has `role: action` */
};

/* A target that fails target_check is denied. */
struct decision policy_decide(const struct policy *policy, const struct question *question);
/* True if connections to HOST:PORT pass unread. */
bool policy_tunnels(const struct policy *policy, const char *host, uint16_t port);
/* One sentence that names the rule and, for a refusal, the fix. */
int decision_explain(const struct decision *decision, const struct question *question,
                     struct buf *out);
