/* What the commands about policy share: their options, the state folder and a workspace. */
#pragma once

#include "host/config/policy_sources.h"

struct policy_scope {
    const char *workspace_flag;
    bool json;
    struct state state;
    char *workspace; /* with links resolved */
    struct strlist operands;
    struct error err;
};

#define AUTO_SCOPE(name) AUTO(policy_scope_close) struct policy_scope name = { .state = STATE_INIT }

/* --workspace and --json, for a group whose fields are a policy_scope. */
extern const struct option_spec policy_scope_options[];

/* Parses the command line, opens the state folder and finds the workspace. */
int policy_scope_open(struct policy_scope *scope, const struct usage *usage, char **argv);
/* The policy that a new box would get, with what was approved for the workspace with --always. */
int policy_scope_gather(struct policy_scope *scope, const struct policy_flags *flags,
                        struct policy *policy);
/* Checks CONTENT, read from PATH, and names its patterns of files.hide that match nothing. RIGHTS
 * are the source_rights of such a file. */
int policy_scope_try(struct policy_scope *scope, const char *path, const struct buf *content,
                     unsigned rights);
void policy_scope_close(struct policy_scope *scope);
