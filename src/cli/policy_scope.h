/* What the verbs about a workspace's policy share. Their calls have NEEDS_WORKSPACE. */
#pragma once

#include "cli/call.h"
#include "host/config/policy_sources.h"

/* --workspace and --json, for a group whose fields are a struct call. */
extern const struct option_spec policy_scope_options[];

/* The policy that a new box would get, with what was approved for the workspace with --always. The
 * call's flags are a struct policy_flags. */
int policy_scope_gather(const struct call *call, struct policy *policy, struct error *err);
/* Checks CONTENT, read from PATH, and names its patterns of files.hide that match nothing. RIGHTS
 * are the source_rights of such a file. */
int policy_scope_try(const struct call *call, const char *path, const struct buf *content,
                     unsigned rights, struct error *err);
