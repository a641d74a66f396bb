/* A workspace may be only a folder of a project, or the parent of several. Their files grant
 * nothing to such a box, but their restrictions hold. */
#include "host/config/policy_sources.h"
#include "host/config/project_policy.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/work_tree.h"
#include "lib/policy/narrow.h"
#include "lib/policy/patterns.h"

/* Translates PATTERN from the project at TOP into patterns for WORKSPACE, one on each line. */
static int translate_pattern(const char *pattern, const char *top, const char *workspace,
                             struct buf *lines)
{
    const char *in_project = path_within(workspace, top), *name = path_within(top, workspace);
    const char *slash = strchr(pattern, '/');
    if (in_project)
        return patterns_rebase(pattern, in_project, lines);
    buf_add_text(lines, "/");
    for (; *name; name++)
        buf_printf(lines, "%s%c", strchr("*?[\\", *name) ? "\\" : "", *name);
    return buf_printf(lines, "/%s%s\n", slash && slash[1] ? "" : "**/",
                      pattern + (slash == pattern));
}

static int narrow_by_project(const struct state *state, const char *top, const char *workspace,
                             bool no_project_policy, struct policy *policy, struct error *err)
{
    AUTO(project_policy_free) struct project_policy project = { 0 };
    AUTO(policy_free) struct policy own = { 0 };
    TRY(project_policy_load(state, top, no_project_policy, &project, err));
    TRY(policy_init_open(&own, policy, err));
    TRY(project_policy_narrow(state, &project, &own, err));
    TRY(policy_finish(state, &own, top, err));
    for (size_t i = 0; i < own.hide.count; i++) {
        AUTO_BUF struct buf lines = { 0 };
        if (translate_pattern(own.hide.items[i], top, workspace, &lines) < 0)
            return fail_memory(err);
        for (char *rest = lines.data, *line; (line = strsep(&rest, "\n")) && rest;)
            TRY(policy_add_hidden(policy, line, policy_origin(&own, "files.hide.%zu", i), err));
    }
    TRY(policy_narrow_rules(policy, &own, err));
    return policy_narrow_values(policy, &own, err);
}

int project_relatives_narrow(const struct state *state, const char *workspace,
                             bool no_project_policy, struct policy *policy, struct error *err)
{
    if (is_work_tree(workspace) || path_within(state->home, workspace))
        return 0;
    AUTO_FREE char *top = work_tree_around(workspace);
    if (!top)
        return fail_memory(err);
    if (!text_equal(top, workspace))
        TRY(narrow_by_project(state, top, workspace, no_project_policy, policy, err));
    AUTO_CLOSE int dir = open(workspace, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRLIST struct strlist names = { 0 };
    folder_list(dir, &names);
    strlist_sort(&names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_CLOSE int child = open_beneath(dir, names.items[i], O_PATH | O_DIRECTORY);
        AUTO_FREE char *path = path_join(workspace, names.items[i]);
        if (!path)
            return fail_memory(err);
        if (child >= 0 && is_work_tree(path))
            TRY(narrow_by_project(state, path, workspace, no_project_policy, policy, err));
    }
    return names.failed ? fail_memory(err) : 0;
}
