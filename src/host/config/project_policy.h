/* The project's .cordon.yaml, which anyone who can commit may have written. Its restrictions always
 * hold, and so do those of the text that was last trusted. Its grants wait for `cordon trust`. */
#pragma once

#include "host/config/policy_files.h"
#include "host/config/trust.h"

struct project_policy {
    char *path;
    bool exists;
    struct buf content;
    struct pin pin;
    bool is_trusted; /* as it is now, so that its grants count */
};

void project_policy_free(struct project_policy *project);
/* Reads the file and its pin. With PASS_OVER, one that was never trusted counts as missing, and any
 * other as not trusted. */
int project_policy_load(const struct state *state, const char *workspace, bool pass_over,
                        struct project_policy *project, struct error *err);
/* Reads a project's file, which may be anything: a FIFO, say. -ENOENT only if nothing is there. */
int project_policy_read(const char *path, struct buf *content, struct error *err);

/* Merges CONTENT as a trusted project's file. A confined program parses it. */
int gather_project_text(struct gathering *gathering, const char *path, const struct buf *content);
/* Merges all of the file if it is trusted, and otherwise the restrictions, with a notice. */
int gather_project(struct gathering *gathering, const struct project_policy *project);
/* Puts the restrictions of the file and of its pinned text over POLICY. */
int project_policy_narrow(const struct state *state, const struct project_policy *project,
                          struct policy *policy, struct error *err);
/* The same for the project around WORKSPACE, and those directly in it, if it is none itself. */
int project_relatives_narrow(const struct state *state, const char *workspace, bool pass_over,
                             struct policy *policy, struct error *err);
