/* Checks one source of policy, and merges it over what is there: scalars and commands replace, maps
 * merge by key, and other lists add up. */
#pragma once

#include "lib/policy/node.h"
#include "lib/policy/policy.h"

/* Which restricted keys a source of policy may set. */
enum source_right {
    MAY_CONFIGURE_HOST = 1 << 0, /* engines, notify, proxy, hosts, ca; not for a project's file */
    MAY_DESCRIBE_AGENT = 1 << 1, /* profiles */
    MAY_NAME_ORIGINS = 1 << 2,   /* stored policies */
    MAY_OPEN_ANY_HOST = 1 << 3,  /* the policy that Cordon writes for the pull of an image */
};

struct source {
    unsigned rights;
    const char *folder; /* where relative paths start; NULL refuses them */
    const char *home;   /* what ~ stands for; NULL refuses it */
};

/* `extends` and `one_of` are only checked: the caller merges what they name. After a failure the
 * policy must only be freed. */
int policy_merge(struct policy *policy, const struct node *document, const struct source *source,
                 struct error *err);

/* Reads "HOST[:PORT]", where HOST may be "*.name", into a rule that allows everything there. */
int rule_from_authority(const char *text, struct rule *rule, struct error *err);
