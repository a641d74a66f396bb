/* Gathers a policy from its sources, in order: the user's policy.yaml, the project's .cordon.yaml
 * if it is trusted, profiles and --policy files, flags. */
#pragma once

#include "base/options.h"
#include "policy/policy.h"
#include "store/box.h"

/* The options that `run`, `verify`, `serve`, `why` and `policy show` share. */
struct policy_flags {
    struct strlist sources; /* "profile=NAME" and "policy=FILE", in the order given */
    const char *tier;
    struct strlist allow;
    bool ask;
    struct strlist read;
    struct strlist env;
    const char *time;
    const char *memory;
    const char *pids;
    const char *disk;
};

extern const struct option_spec policy_options[];

void policy_flags_free(struct policy_flags *flags);

/* For a new box on WORKSPACE. A notice about an untrusted project file goes to standard error. */
int policy_gather(const struct state *state, const char *workspace,
                  const struct policy_flags *flags, struct policy *policy, struct error *err);

int policy_save(const struct box *box, const struct policy *policy, struct error *err);
/* The policy that the box was last saved with, and FLAGS, which may be NULL, merged over it. */
int policy_restore(const struct state *state, const struct box *box,
                   const struct policy_flags *flags, struct policy *policy, struct error *err);

/* Checks CONTENT, read from PATH, as it would merge over the user's policy. RIGHTS are the
 * source_rights of such a file. */
int policy_try(const struct state *state, const char *workspace, const char *path,
               const struct buf *content, unsigned rights, struct error *err);
/* Reads a project's file, which may be anything until it is trusted: a FIFO, say. */
int project_policy_read(const char *path, struct buf *content, struct error *err);
