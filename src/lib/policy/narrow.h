/* Copies only the restrictions of one policy, FROM, into another. None of these functions can allow
 * a request, show a file or raise a limit. */
#pragma once

#include "lib/policy/policy.h"

/* An empty policy without the default restrictions, so that any restriction copied into it
 * shows. It collects restrictions for TARGET, and starts with TARGET's `models.tools`, because the
 * effect of a restriction there depends on the other settings. */
int policy_init_open(struct policy *policy, const struct policy *target, struct error *err);

/* Deny rules, ask rules, roles and protocols. */
int policy_narrow_rules(struct policy *policy, const struct policy *from, struct error *err);
/* The patterns of files.hide, without their exceptions, and the exceptions to files.show. */
int policy_narrow_files(struct policy *policy, const struct policy *from, struct error *err);
/* Lower limits, more frequent checkpoints, `unlisted: deny`, the switches under `system` that are
 * off, and what policy_narrow_models copies, if FROM sets them explicitly. */
int policy_narrow_values(struct policy *policy, const struct policy *from, struct error *err);
int policy_narrow_tier(struct policy *policy, const struct policy *from, struct error *err);
int policy_narrow_protocols(struct policy *policy, const struct policy *from, struct error *err);
/* `models.allow`, stricter `models.tools`, and the `tools` of MCP servers. */
int policy_narrow_models(struct policy *policy, const struct policy *from, struct error *err);

/* Two kinds of restriction depend on what later sources grant, so these run once, after the last
 * source. They append to NOTES what the user should be told. The first gives MCP servers the
 * `tools` that were copied for their name or their URL. The second drops a protocol that only
 * narrows, if a rule that grants has one for the same host. */
int policy_settle_servers(struct policy *policy, struct strlist *notes, struct error *err);
int policy_settle_protocols(struct policy *policy, struct strlist *notes, struct error *err);

/* Appends PATTERN to files.hide unless it is there. */
int policy_add_hidden(struct policy *policy, const char *pattern, const char *origin,
                      struct error *err);
