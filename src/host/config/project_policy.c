#include "host/config/project_policy.h"

#include "lib/base/child.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/policy/narrow.h"

#include <sys/stat.h>

#define YAML_PROGRAM "cordon-yaml"
#define PARSING_MS_MAX 30000

void project_policy_free(struct project_policy *project)
{
    free(project->path);
    buf_free(&project->content);
    pin_free(&project->pin);
}

int project_policy_read(const char *path, struct buf *content, struct error *err)
{
    struct stat status;
    if (lstat(path, &status) < 0 && (errno == ENOENT || errno == ENOTDIR))
        return fail(err, -ENOENT, "there is no %s", path);
    if (stat(path, &status) < 0 ? errno == ENOENT : !S_ISREG(status.st_mode))
        return fail(err, -EINVAL, "%s is neither a plain file nor a link to one", path);
    return policy_file_read(path, content, err);
}

/* Continuing without the file would drop restrictions that nobody has removed. */
static int refuse(const struct project_policy *project, struct error *err)
{
    return fail_advising(err, project->pin.sha256[0]
                                  ? "mend the project's file, or remove it and run `cordon trust`"
                                  : "mend the project's file, or use --no-project-policy");
}

int project_policy_load(const struct state *state, const char *workspace, bool no_project_policy,
                        struct project_policy *project, struct error *err)
{
    project->path = path_join(workspace, PROJECT_POLICY);
    if (!project->path)
        return fail_memory(err);
    TRY(pin_read(state, workspace, &project->pin, err));
    if (no_project_policy && !project->pin.sha256[0])
        return 0;
    int result = project_policy_read(project->path, &project->content, err);
    if (result < 0)
        return result == -ENOENT ? 0 : refuse(project, err);
    project->exists = true;
    bool matches = pin_matches(&project->pin, &project->content);
    project->is_trusted = matches && !no_project_policy;
    return matches && !project->pin.has_text ? trust_pin(state, workspace, &project->content, err)
                                             : 0;
}

int project_file_parse(const char *path, const struct buf *content, enum syntax syntax,
                       struct node *document, struct error *err)
{
    AUTO_CLOSE int input = fd_from_bytes(content->data, content->len);
    if (input < 0)
        return fail(err, input, "cannot start " YAML_PROGRAM ": %m");
    const struct spawn how = { .argv =
                                   (char *const[]){ YAML_PROGRAM, (char *)path,
                                                    syntax == SYNTAX_JSON ? "--json" : NULL, NULL },
                               .fds = &input,
                               .fd_count = 1,
                               .own_session = true };
    AUTO_BUF struct buf answer = { .limit = 8 * DOCUMENT_MAX };
    int code = child_run(&how, &answer, PARSING_MS_MAX, err);
    TRY(code);
    if (code == 1)
        return fail(err, -EINVAL, "%s", buf_text(&answer));
    struct reader fields = reader_of(answer.data, answer.len);
    reader_node(&fields, path, document);
    if (code != 0 || reader_finish(&fields) < 0)
        return fail(err, -EBADMSG, YAML_PROGRAM " could not read %s, and ended with %d", path,
                    code);
    return 0;
}

/* Messages name SOURCE as the origin of each line; CONTENT may be an earlier text of PATH. */
static int add_confined(struct policy_builder *builder, const char *path, const char *source,
                        const struct buf *content)
{
    AUTO_NODE struct node document = { 0 };
    TRY(project_file_parse(source, content, SYNTAX_YAML, &document, builder->err));
    return builder_add_document(builder, path, &document, 0);
}

int builder_add_project_text(struct policy_builder *builder, const char *path,
                             const struct buf *content)
{
    return add_confined(builder, path, path, content);
}

static int narrow_by(const struct state *state, const char *path, const struct buf *content,
                     bool is_pinned, struct policy *policy, struct error *err)
{
    AUTO(policy_free) struct policy whole = { 0 };
    struct policy_builder builder = { state, &whole, .err = err };
    AUTO_FREE char *source = text_format("%s%s", path, is_pinned ? " as it was trusted" : "");
    TRY(source ? policy_init(&whole, err) : fail_memory(err));
    TRY(add_confined(&builder, path, source, content));
    TRY(policy_narrow_rules(policy, &whole, err));
    TRY(policy_narrow_files(policy, &whole, err));
    TRY(policy_narrow_values(policy, &whole, err));
    return is_pinned ? policy_narrow_tier(policy, &whole, err) : 0;
}

int project_policy_narrow(const struct state *state, const struct project_policy *project,
                          struct policy *policy, struct error *err)
{
    const struct pin *pin = &project->pin;
    if (project->exists &&
        narrow_by(state, project->path, &project->content, false, policy, err) < 0)
        return refuse(project, err);
    if (pin->has_text && !project->is_trusted &&
        narrow_by(state, project->path, &pin->text, true, policy, err) < 0)
        return fail_advising(err, "`cordon trust` replaces that text");
    return 0;
}

static void explain_trust(const struct project_policy *project)
{
    const struct pin *pin = &project->pin;
    const char *change = project->exists ? "changed" : "gone";
    if (!pin->sha256[0] && project->exists)
        say("you have not trusted %s, so only its restrictions hold; `cordon trust` shows it "
            "and pins it",
            project->path);
    else if (project->exists && pin_matches(pin, &project->content))
        say("you have trusted %s, so its restrictions hold until `cordon trust --revoke`",
            project->path);
    else if (pin->sha256[0])
        say("%s has %s since you trusted it, so it grants nothing, and %s; `cordon trust` shows "
            "the change",
            project->path, change,
            pin->has_text ? "its earlier restrictions still hold"
                          : "an earlier Cordon did not keep its earlier restrictions");
}

int builder_add_project(struct policy_builder *builder, const struct project_policy *project)
{
    if (project->is_trusted)
        return builder_add_project_text(builder, project->path, &project->content);
    TRY(project_policy_narrow(builder->state, project, builder->policy, builder->err));
    explain_trust(project);
    return 0;
}
