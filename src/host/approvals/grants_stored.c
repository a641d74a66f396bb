#include "host/approvals/grants.h"

#include "host/state/file_key.h"
#include "lib/base/text.h"

#define GRANTS_FORMAT 1
#define BOX_APPROVALS_FORMAT 2
#define GRANTS_FOLDER "grants"

/* A missing file gives an empty list. */
static int read_grants(int dir, const char *name, json_int_t newest, json_t **file, json_t **list,
                       struct error *err)
{
    int result = json_read_file(dir, name, file, err);
    if (result == -ENOENT)
        return (*list = json_array()) ? 0 : fail_memory(err);
    TRY(result);
    json_int_t format = json_int_at(*file, "format");
    if (format > newest)
        return fail_newer(err, "%s", name);
    if (format < 1 || !json_is_array(json_object_get(*file, "grants")))
        return fail(err, -EBADMSG, "%s is damaged", name);
    *list = json_incref(json_object_get(*file, "grants"));
    return 0;
}

/* Takes GRANT. Format 1 kept no time and no summary. */
static json_t *entry_from_format_1(const char *id, json_t *grant)
{
    return json_pack("{s:s, s:s, s:o, s:o}", "id", id, "time", "", "summary",
                     json_sprintf("Allow %s to %s.", json_text_or_empty(grant, "kind"),
                                  json_text_or_empty(grant, "host")),
                     "grant", grant);
}

/* Format 1 lists bare grants of traffic, and has hosts and secrets as rules of the box's policy. */
static int migrate(const struct box *box, struct box_approvals *stored, struct error *err)
{
    AUTO_JSON *traffic = stored->grants, *policy = NULL;
    json_t *entries = stored->grants = json_array(), *item;
    TRY(json_read_file(box->fd, STORED_POLICY, &policy, err));
    int failed = !entries;
    size_t i;
    json_array_foreach(traffic, i, item) {
        char id[32];
        snprintf(id, sizeof id, "%.6s%02zx", box->id, i);
        failed |= json_array_append_new(entries, entry_from_format_1(id, json_incref(item)));
    }
    json_array_foreach(json_object_get(json_object_get(policy, "network"), "rules"), i, item) {
        const char *id = text_after(json_text_or_empty(item, "origin"), APPROVAL_ORIGIN);
        const char *secret = json_text_at(item, "secret");
        if (!id)
            continue;
        json_t *grant =
            json_pack("{s:s, s:s*, s:O, s:O}", "kind", secret ? "secret" : "host", "secret", secret,
                      "host", json_object_get(item, "host"), "port", json_object_get(item, "port"));
        failed |= json_array_append_new(entries, entry_from_format_1(id, grant));
    }
    stored->is_migrated = json_array_size(entries) > 0;
    return failed ? fail_memory(err) : 0;
}

void box_approvals_free(struct box_approvals *stored)
{
    json_decref(take_ptr(&stored->grants));
}

int box_approvals_read(const struct box *box, struct box_approvals *stored, struct error *err)
{
    AUTO_JSON *file = NULL;
    if (read_grants(box->fd, BOX_APPROVALS_FILE, BOX_APPROVALS_FORMAT, &file, &stored->grants,
                    err) < 0 ||
        (json_int_at(file, "format") < BOX_APPROVALS_FORMAT && migrate(box, stored, err) < 0))
        return fail_within(err, "box %s", box->name);
    stored->has_read_source = file && !json_is_false(json_object_get(file, "has_read_source"));
    return 0;
}

int box_approvals_write(const struct box *box, const struct box_approvals *stored,
                        struct error *err)
{
    AUTO_JSON *file =
        json_pack("{s:i, s:b, s:O}", "format", BOX_APPROVALS_FORMAT, "has_read_source",
                  stored->has_read_source, "grants", stored->grants);
    return json_write_file(box->fd, BOX_APPROVALS_FILE, file, SURVIVES_POWER_LOSS, err);
}

bool grants_drop(json_t *entries, const json_t *grant)
{
    size_t before = json_array_size(entries);
    for (size_t i = before; i-- > 0;)
        if (json_equal(json_object_get(json_array_get(entries, i), "grant"), grant))
            json_array_remove(entries, i);
    return json_array_size(entries) < before;
}

int workspace_grants_read(const struct state *state, const char *workspace, json_t **entries,
                          struct error *err)
{
    AUTO_FREE char *path =
        text_format("%s/" GRANTS_FOLDER "/%s.json", state->path, workspace_key(workspace).text);
    AUTO_JSON *file = NULL;
    if (!path)
        return fail_memory(err);
    return read_grants(AT_FDCWD, path, GRANTS_FORMAT, &file, entries, err);
}

/* Drops the entries for GRANT, and appends ADDED if there is one. */
static int rewrite(const struct state *state, const char *workspace, const json_t *grant,
                   json_t *added, struct error *err)
{
    AUTO_CLOSE int folder = state_folder(state, GRANTS_FOLDER, err);
    TRY(folder);
    AUTO_CLOSE int lock = file_lock(folder, "lock");
    if (lock < 0)
        return fail(err, lock, "cannot lock %s/" GRANTS_FOLDER ": %m", state->path);
    AUTO_JSON *entries = NULL;
    TRY(workspace_grants_read(state, workspace, &entries, err));
    grants_drop(entries, grant);
    if (added && json_array_append(entries, added) < 0)
        return fail_memory(err);
    AUTO_JSON *file = json_pack("{s:i, s:o, s:O}", "format", GRANTS_FORMAT, "workspace",
                                json_lossy(workspace), "grants", entries);
    char name[48];
    snprintf(name, sizeof name, "%s.json", workspace_key(workspace).text);
    return json_write_file(folder, name, file, SURVIVES_POWER_LOSS, err);
}

int workspace_grants_add(const struct state *state, const char *workspace, json_t *entry,
                         struct error *err)
{
    return rewrite(state, workspace, json_object_get(entry, "grant"), entry, err);
}

int workspace_grants_remove(const struct state *state, const char *workspace, const json_t *grant,
                            struct error *err)
{
    return rewrite(state, workspace, grant, NULL, err);
}

int workspace_grants_list(const struct state *state, struct strlist *workspaces, struct error *err)
{
    return state_list_workspaces(state, GRANTS_FOLDER, workspaces, err);
}
