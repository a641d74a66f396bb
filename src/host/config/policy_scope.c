#include "host/config/policy_scope.h"

#include "host/approvals/grants.h"
#include "host/snapshot/workspace.h"
#include "lib/base/path.h"
#include "lib/base/work_tree.h"

const struct option_spec policy_scope_options[] = {
    { "workspace", OPTION_TEXT, offsetof(struct policy_scope, workspace_flag), "DIR",
      "the project, if not the one around this folder" },
    { "json", OPTION_FLAG, offsetof(struct policy_scope, json), NULL, "print JSON" },
    { 0 },
};

int policy_scope_open(struct policy_scope *scope, const struct usage *usage, char **argv)
{
    struct error *err = &scope->err;
    TRY(options_parse(usage, argv, &scope->operands, err));
    TRY(state_open(&scope->state, err));
    if (!scope->workspace_flag)
        return workspace_locate(&scope->workspace, err);
    scope->workspace = realpath(scope->workspace_flag, NULL);
    if (!scope->workspace)
        return fail(err, -errno, "cannot use %s as the workspace: %m", scope->workspace_flag);
    return 0;
}

int policy_scope_gather(struct policy_scope *scope, const struct policy_flags *flags,
                        struct policy *policy)
{
    TRY(policy_gather(&scope->state, scope->workspace, flags, policy, &scope->err));
    return grants_merge_for_workspace(&scope->state, scope->workspace, policy, &scope->err);
}

int policy_scope_try(struct policy_scope *scope, const char *path, const struct buf *content,
                     unsigned rights)
{
    AUTO(policy_free) struct policy policy = { 0 };
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *own = parent && !rights ? realpath(parent, NULL) : NULL;
    const char *workspace = own ?: scope->workspace;
    TRY(policy_try(&scope->state, workspace, path, content, rights, &policy, &scope->err));
    if (!path_within(scope->state.home, workspace))
        workspace_warn_unmatched_patterns(workspace, &policy, path);
    return 0;
}

void policy_scope_close(struct policy_scope *scope)
{
    state_close(&scope->state);
    free(take_ptr(&scope->workspace));
    strlist_free(&scope->operands);
}
