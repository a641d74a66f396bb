/* Builds the narrowest policy that allows what a box did, from its audit log. The box chose the
 * hosts, methods and paths there, so any that would act as a wildcard does not become a rule. */
#pragma once

#include "lib/policy/policy.h"

struct learning {
    struct policy in_force; /* the box's policy as of the last record */
    json_t *recorded;       /* `in_force` as JSON, as it was recorded */
    json_t *rules;          /* each {"rule", "paths"}, keyed by the rule's JSON without paths */
    json_t *services;       /* its keys are the box's ports of the services that were used */
    json_t *notes;          /* from a note's text to how often it came up */
    size_t notes_left_out;
};

int learning_begin(struct learning *learning, struct error *err);
void learning_end(struct learning *learning);
int learning_add_record(struct learning *learning, const json_t *record, struct error *err);

/* *DOCUMENT has the keys of a policy file. NOTES gets a sentence for each thing that the policy
 * leaves out; notes hold text from the box, so escape them. STORED is the box's stored policy,
 * which has values that the audit log omits, or NULL if the box was removed. */
int learning_to_policy(const struct learning *learning, const struct policy *stored,
                       json_t **document, struct strlist *notes, struct error *err);
