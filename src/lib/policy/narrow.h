/* Copies only the restrictions of one policy, FROM, into another. None of these functions can allow
 * a request, show a file or raise a limit. */
#pragma once

#include "lib/policy/policy.h"

/* An empty policy without the default restrictions, so that any restriction copied into it
 * shows. */
int policy_init_open(struct policy *policy, struct error *err);

/* Deny rules, ask rules and roles. */
int policy_narrow_rules(struct policy *policy, const struct policy *from, struct error *err);
/* The patterns of files.hide, without their exceptions, and the exceptions to files.show. */
int policy_narrow_files(struct policy *policy, const struct policy *from, struct error *err);
/* Lower limits, and `unlisted: deny`, if FROM sets them explicitly. */
int policy_narrow_values(struct policy *policy, const struct policy *from, struct error *err);
int policy_narrow_tier(struct policy *policy, const struct policy *from, struct error *err);

/* Appends PATTERN to files.hide unless it is there. */
int policy_add_hidden(struct policy *policy, const char *pattern, const char *origin,
                      struct error *err);
