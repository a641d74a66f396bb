#include "cli/policy_scope.h"

#include "host/approvals/grants.h"
#include "host/snapshot/workspace.h"
#include "lib/base/path.h"

const struct option_spec policy_scope_options[] = {
    { "workspace", OPTION_TEXT, offsetof(struct call, workspace_flag), "DIR",
      "the project, if not the one around this folder" },
    { "json", OPTION_FLAG, offsetof(struct call, json), NULL, "print JSON" },
    { 0 },
};

int policy_scope_gather(const struct call *call, struct policy *policy, struct error *err)
{
    TRY(policy_gather(&call->state, call->workspace, call->flags, policy, err));
    return grants_merge_for_workspace(&call->state, call->workspace, policy, err);
}

int policy_scope_try(const struct call *call, const char *path, const struct buf *content,
                     unsigned rights, struct error *err)
{
    AUTO(policy_free) struct policy policy = { 0 };
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *own = parent && !rights ? realpath(parent, NULL) : NULL;
    const char *workspace = own ?: call->workspace;
    TRY(policy_try(&call->state, workspace, path, content, rights, &policy, err));
    if (!path_within(call->state.home, workspace))
        workspace_warn_unmatched_patterns(workspace, &policy, path);
    return 0;
}
