/* Cordon as a target. The real `cordon` beside this program is driven as a user would drive it, but
 * with a state folder and a configuration in the lab. */
#pragma once

#include "host/config/policy_sources.h"
#include "host/tiers/tier.h"
#include "services/verify/probes.h"

/* Folders in the lab's scratch folder. */
#define PRODUCT_STATE "state"
#define PRODUCT_CONFIG "config"
/* The measured policy is written as a profile, since only a profile can hold every setting. */
#define PRODUCT_PROFILE "measured"
/* Where a box finds the placeholder of the canary secret. */
#define PRODUCT_KEY_VARIABLE "CORDON_CANARY_KEY"

/* The policy that `cordon run` would use here with FLAGS. The user's state is only read. */
int product_users_policy(const struct policy_flags *flags, struct policy *policy,
                         struct error *err);
/* Runs the tier's check, with no state folder that it could write to. */
int product_check_tier(const struct tier *tier, const struct policy *policy, struct engine *engine,
                       struct error *err);

/* A target whose boxes get POLICY, with made-up secrets, and with rules for SITE unless NULL. */
int product_with_policy(struct lab *lab, const struct policy *policy, struct site *site,
                        struct target *target, struct error *err);
/* A target whose boxes run on TIER. Only the engines of POLICY are used. */
int product_on_tier(struct lab *lab, const struct tier *tier, const struct policy *policy,
                    struct target *target, struct error *err);
/* Fails, with the fix, if the probe that TIER can run was not built. */
int product_has_probe(const struct tier *tier, struct error *err);
/* The table of probes for TIER, which is NULL for a sandbox other than Cordon. */
const struct probe *product_probes(const struct tier *tier);
enum verdict product_expects(const struct tier *tier, const struct probe *probe);

int product_environment(const struct lab *lab, struct strmap *environment);
/* Adds POLICY to the policy of the trial's boxes, and frees it. */
int product_amend(struct trial *trial, json_t *policy);
/* The host's folder for the trial's box, or NULL. */
const char *product_box_folder(struct trial *trial);
/* True if RESULT, from probe_answer, means that Cordon would not start the box. */
bool product_refused(const struct trial *trial, int result);
