/* Grants that outlast a run. docs/internals/formats.md gives the formats. */
#pragma once

#include "host/approvals/grant.h"

/* How the origin of a rule that an approval gave starts. */
#define APPROVAL_ORIGIN "approval "

#define BOX_APPROVALS_FORMAT 2
#define GRANTS_FOLDER "grants"

/* What was approved is kept as an array of entries, {"id","time","summary","grant"}, oldest first,
 * and is merged into a box's policy at each start. */

/* Kept in the box's folder, so it dies with the box. */
struct box_approvals {
    bool has_read_source;
    json_t *grants;
    bool is_migrated; /* it was read from format 1, and has grants */
};

void box_approvals_free(struct box_approvals *stored);
int box_approvals_read(const struct box *box, struct box_approvals *stored, struct error *err);
/* The same for the monitor, which migrates nothing, because the launch has. Gives the file's
 * format, or 0 if there is no file. */
int box_approvals_load(const struct box *box, struct box_approvals *stored, struct error *err);
int box_approvals_write(const struct box *box, const struct box_approvals *stored,
                        struct error *err);
/* Appends ENTRY, and writes the file. On failure STORED is as it was. */
int box_approvals_add(const struct box *box, struct box_approvals *stored, json_t *entry,
                      struct error *err);
bool grants_have(const json_t *entries, const json_t *grant);
/* Drops the entries for GRANT, and says if there were any. */
bool grants_drop(json_t *entries, const json_t *grant);

/* What was approved with --always. */
int workspace_grants_read(const struct state *state, const char *workspace, json_t **entries,
                          struct error *err);
/* Drops the entries for GRANT, and appends ADDED unless that is NULL. */
int workspace_grants_replace(const struct state *state, const char *workspace, const json_t *grant,
                             json_t *added, struct error *err);
/* The workspaces that have ever had one, sorted. */
int workspace_grants_list(const struct state *state, struct strlist *workspaces, struct error *err);

/* Widens POLICY by OWN, a box's entries or NULL, and then by the workspace's. Grants of traffic are
 * appended to TRAFFIC, unless that is NULL. A grant that no longer fits is named and left out. */
int grants_merge(struct grant_site site, const json_t *own, struct policy *policy, json_t *traffic,
                 struct error *err);
/* The same for a box that is yet to be made. */
int grants_merge_for_workspace(const struct state *state, const char *workspace,
                               struct policy *policy, struct error *err);
/* The same for a box that exists. If the caller has claimed it, entries that have ended are also
 * removed from its file. */
int grants_merge_for_box(const struct state *state, const struct box *box, struct policy *policy,
                         json_t *traffic, struct error *err);
/* The limit that GRANT raises, as LIMITS have it; NULL for any other kind of grant. */
json_t *grant_limit_in(const json_t *grant, struct limits limits);
