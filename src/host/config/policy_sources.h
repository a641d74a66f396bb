/* Gathers a policy from its sources, in order: the user's policy.yaml, the project's .cordon.yaml,
 * profiles and --policy files, flags. */
#pragma once

#include "host/state/box.h"
#include "lib/base/options.h"
#include "lib/policy/policy.h"

#define USER_POLICY "policy.yaml"

/* The options that `run`, `verify`, `serve`, `why` and `policy show` share. */
struct policy_flags {
    struct strlist sources; /* "profile=NAME" and "policy=FILE", in the order given */
    const char *tier;
    bool no_project_policy;
    struct strlist allow;
    bool ask;
    bool sudo;
    bool containers;
    struct strlist read;
    struct strlist env;
    const char *time;
    const char *memory;
    const char *pids;
    const char *cpus;
    const char *disk;
    const char *tokens;
    const char *cost;
};

extern const struct option_spec policy_options[];

void policy_flags_free(struct policy_flags *flags);

/* For a new box on WORKSPACE. A notice about an untrusted project file goes to standard error. */
int policy_gather(const struct state *state, const char *workspace,
                  const struct policy_flags *flags, struct policy *policy, struct error *err);

/* Merges CONTENT, read from PATH, over the user's policy, to check it. RIGHTS are the source_rights
 * of such a file; a project's has none. */
int policy_try(const struct state *state, const char *workspace, const char *path,
               const struct buf *content, unsigned rights, struct policy *policy,
               struct error *err);

/* Fails if the limit that WHAT names could not take effect, because no model's tokens are counted.
 */
int policy_check_counts_tokens(const struct policy *policy, const char *what, struct error *err);

/* policy_to_json with the format's number, for a box's policy.json. */
json_t *policy_to_stored_json(const struct policy *policy);
/* A stored policy holds nothing that an approval gave: see host/approvals/grants.h. */
int policy_save(const struct box *box, const struct policy *policy, struct error *err);
int policy_load(const struct box *box, struct policy *policy, struct error *err);
/* As policy_from_json, but brings an earlier release's policy up to date. It may change JSON. */
int policy_from_stored(json_t *json, struct policy *policy, struct error *err);
/* The policy for restarting a box: its stored policy, the current restrictions in the user's and
 * the project's files, and FLAGS. */
int policy_restore(const struct state *state, const struct box *box,
                   const struct policy_flags *flags, struct policy *policy, struct error *err);

/* The steps that the functions above share. */
struct policy_builder;
int builder_add_user(struct policy_builder *builder);
/* FLAGS are the last source, so this also settles the restrictions that waited for it. */
int builder_add_flags(struct policy_builder *builder, const struct policy_flags *flags);
/* The last step: checks the merged policy, and adds the patterns that depend on the workspace. */
int policy_finish(const struct state *state, struct policy *policy, const char *workspace,
                  struct error *err);
