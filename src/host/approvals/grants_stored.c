#include "host/approvals/grants.h"

#include "host/state/file_key.h"
#include "lib/base/text.h"

#define GRANTS_FORMAT 1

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

void box_approvals_free(struct box_approvals *stored)
{
    json_decref(take_ptr(&stored->grants));
}

int box_approvals_load(const struct box *box, struct box_approvals *stored, struct error *err)
{
    AUTO_JSON *file = NULL;
    if (read_grants(box->fd, BOX_APPROVALS_FILE, BOX_APPROVALS_FORMAT, &file, &stored->grants,
                    err) < 0)
        return fail_within(err, "box %s", box->name);
    stored->has_read_source = file && !json_is_false(json_object_get(file, "has_read_source"));
    return (int)json_int_at(file, "format");
}

int box_approvals_write(const struct box *box, const struct box_approvals *stored,
                        struct error *err)
{
    AUTO_JSON *file =
        json_pack("{s:i, s:b, s:O}", "format", BOX_APPROVALS_FORMAT, "has_read_source",
                  stored->has_read_source, "grants", stored->grants);
    return json_write_file(box->fd, BOX_APPROVALS_FILE, file, SURVIVES_POWER_LOSS, err);
}

int box_approvals_add(const struct box *box, struct box_approvals *stored, json_t *entry,
                      struct error *err)
{
    if (json_array_append(stored->grants, entry) < 0)
        return fail_memory(err);
    int result = box_approvals_write(box, stored, err);
    if (result < 0)
        json_array_remove(stored->grants, json_array_size(stored->grants) - 1);
    return result;
}

bool grants_have(const json_t *entries, const json_t *grant)
{
    for (size_t i = 0; i < json_array_size(entries); i++)
        if (json_equal(json_object_get(json_array_get(entries, i), "grant"), grant))
            return true;
    return false;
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

int workspace_grants_replace(const struct state *state, const char *workspace, const json_t *grant,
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
