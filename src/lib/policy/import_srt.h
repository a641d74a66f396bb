/* Translates the settings file of Anthropic's sandbox-runtime. */
#pragma once

#include "lib/policy/node.h"

/* *DOCUMENT is a policy in JSON form. NOTES gets a sentence for each key or entry that was skipped
 * or changed its meaning. Skipping a setting never makes the policy wider. */
int import_srt(const struct node *settings, json_t **document, struct strlist *notes,
               struct error *err);
