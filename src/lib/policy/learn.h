/* The narrowest policy that covers what a box did, from the records of its audit log. A box chose
 * the hosts, methods and paths in them, so only those that mean just themselves become rules. */
#pragma once

#include "lib/policy/policy.h"

struct learning {
    struct policy in_force; /* as of the last record */
    json_t *given;          /* the same, as it was recorded */
    json_t *rules;          /* by what they say but for their paths; each {"rule", "paths"} */
    json_t *services;       /* the box's ports of those that it reached, as keys */
    json_t *notes;          /* by their text, each with how often it came up */
    size_t notes_left_out;
};

int learning_begin(struct learning *learning, struct error *err);
void learning_end(struct learning *learning);
int learning_take(struct learning *learning, const json_t *record, struct error *err);

/* *DOCUMENT has the keys of a policy file. NOTES gets a sentence for each thing that it does not
 * cover; they hold a box's text, so escape them. STORED is the box's policy, which has what a
 * record leaves out, or NULL if the box was removed. */
int learning_conclude(const struct learning *learning, const struct policy *stored,
                      json_t **document, struct strlist *notes, struct error *err);
