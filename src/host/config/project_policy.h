/* The project's .cordon.yaml, which anyone who can commit may have written. Its restrictions always
 * apply, and so do those of the last trusted text. Its grants apply only after `cordon trust`. */
#pragma once

#include "host/config/policy_files.h"
#include "host/config/trust.h"

struct project_policy {
    char *path;
    bool exists;
    struct buf content;
    struct pin pin;
    bool is_trusted; /* the current content is trusted, so its grants apply */
};

void project_policy_free(struct project_policy *project);
/* Reads the file and its pin. With NO_PROJECT_POLICY, a file that was never trusted counts as
 * missing, and any other file counts as not trusted. */
int project_policy_load(const struct state *state, const char *workspace, bool no_project_policy,
                        struct project_policy *project, struct error *err);
/* Reads a project's file, and refuses a FIFO or the like. -ENOENT only if nothing is at PATH. */
int project_policy_read(const char *path, struct buf *content, struct error *err);

/* Merges CONTENT as a trusted project's file. A confined program parses it. */
int builder_add_project_text(struct policy_builder *builder, const char *path,
                             const struct buf *content);
/* Merges all of the file if it is trusted, and otherwise the restrictions, with a notice. */
int builder_add_project(struct policy_builder *builder, const struct project_policy *project);
/* Adds the restrictions of the file and of its pinned text to POLICY. */
int project_policy_narrow(const struct state *state, const struct project_policy *project,
                          struct policy *policy, struct error *err);
/* If WORKSPACE is not the top of a git work tree, adds the restrictions of the project around it
 * and of the projects directly in it. */
int project_relatives_narrow(const struct state *state, const char *workspace,
                             bool no_project_policy, struct policy *policy, struct error *err);

enum syntax {
    SYNTAX_YAML,
    SYNTAX_JSON, /* with comments and trailing commas */
};

/* Has a confined program parse CONTENT. PATH is for messages, and must outlive DOCUMENT. */
int project_file_parse(const char *path, const struct buf *content, enum syntax syntax,
                       struct node *document, struct error *err);
