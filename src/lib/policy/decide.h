/* Decides whether a policy allows one request. The broker and `cordon why` share this code. */
#pragma once

#include "lib/policy/policy.h"
#include "lib/policy/target.h"

/* How the origin of a --once rule starts. That of a rule from a file starts with its path. */
#define ONCE_ORIGIN "one-time approval "

struct question {
    const char *host; /* as authority_parse gives it */
    uint16_t port;
    const char *method; /* NULL for a tunnel, whose bytes are not inspected */
    const char *target; /* the path as it was sent, with its query if it has one */
};

struct decision {
    enum rule_action action;
    const struct rule *rule; /* the rule that decided; NULL if none matched */
    const char *secret;      /* from the matching rules, or NULL; never set with ACTION_DENY */
    /* The rule that gave `secret`; or else a rule with a secret that matches loosely; or NULL. If
     * set, the request may carry no credential but the placeholder of that rule's secret. */
    const struct rule *guard;
    bool is_private;
    bool reads_source; /* some matching rule has `role: source` */
    bool acts;         /* some matching rule has `role: action` */
};

/* A target that fails target_check is denied. */
struct decision policy_decide(const struct policy *policy, const struct question *question);
/* True if RULE matches the request in any form in which a server may read it. */
bool rule_matches(const struct rule *rule, const struct question *question);
bool rule_is_once(const struct rule *rule);
/* True if RULE allows, for good, every request to HOST and PORT. */
bool rule_opens_place(const struct rule *rule, const char *host, uint16_t port);
/* True if connections to HOST:PORT are tunnelled without inspection. */
bool policy_tunnels(const struct policy *policy, const char *host, uint16_t port);
/* One sentence that names the rule and, for a refusal, the fix. */
int decision_explain(const struct decision *decision, const struct question *question,
                     struct buf *out);
