#include "store/grants.h"

#include "base/text.h"

#include <sodium.h>

#define GRANTS_FORMAT 1
#define GRANTS_FOLDER "grants"
#define STANDING_FILE "approvals.json"

struct grants_name {
    char text[48];
};

/* A missing file gives an empty list. */
static int read_grants(int dir, const char *name, json_t **file, json_t **list, struct error *err)
{
    int result = json_read_file(dir, name, file, err);
    if (result == -ENOENT)
        return (*list = json_array()) ? 0 : fail_memory(err);
    TRY(result);
    json_int_t format = json_integer_value(json_object_get(*file, "format"));
    if (format > GRANTS_FORMAT)
        return fail(err, -ENOTSUP, "%s is from a newer Cordon; upgrade this one", name);
    if (format < 1 || !json_is_array(json_object_get(*file, "grants")))
        return fail(err, -EBADMSG, "%s is damaged", name);
    *list = json_incref(json_object_get(*file, "grants"));
    return 0;
}

int box_standing_read(const struct box *box, struct box_standing *standing, struct error *err)
{
    AUTO_JSON *file = NULL;
    if (read_grants(box->fd, STANDING_FILE, &file, &standing->traffic, err) < 0)
        return fail_within(err, "box %s", box->name);
    standing->has_read_source = file && !json_is_false(json_object_get(file, "has_read_source"));
    return 0;
}

int box_standing_write(const struct box *box, const struct box_standing *standing,
                       struct error *err)
{
    AUTO_JSON *file = json_pack("{s:i, s:b, s:O}", "format", GRANTS_FORMAT, "has_read_source",
                                standing->has_read_source, "grants", standing->traffic);
    return json_write_file(box->fd, STANDING_FILE, file, SURVIVES_POWER_LOSS, err);
}

static struct grants_name name_for(const char *workspace)
{
    uint8_t hash[crypto_generichash_BYTES_MIN];
    char hex[2 * sizeof hash + 1];
    crypto_generichash(hash, sizeof hash, (const uint8_t *)workspace, strlen(workspace), NULL, 0);
    struct grants_name name;
    snprintf(name.text, sizeof name.text, "%s.json",
             sodium_bin2hex(hex, sizeof hex, hash, sizeof hash));
    return name;
}

int workspace_grants_read(const struct state *state, const char *workspace, json_t **entries,
                          struct error *err)
{
    AUTO_FREE char *path =
        text_format("%s/" GRANTS_FOLDER "/%s", state->path, name_for(workspace).text);
    AUTO_JSON *file = NULL;
    if (!path)
        return fail_memory(err);
    return read_grants(AT_FDCWD, path, &file, entries, err);
}

/* Drops the entries that have VALUE under KEY, and appends ADDED if there is one. */
static int rewrite(const struct state *state, const char *workspace, const char *key,
                   const json_t *value, json_t *added, struct error *err)
{
    AUTO_CLOSE int folder = state_folder(state, GRANTS_FOLDER, err);
    TRY(folder);
    AUTO_CLOSE int lock = file_lock(folder, "lock");
    if (lock < 0)
        return fail(err, lock, "cannot lock %s/" GRANTS_FOLDER ": %m", state->path);
    AUTO_JSON *entries = NULL;
    TRY(workspace_grants_read(state, workspace, &entries, err));
    size_t before = json_array_size(entries);
    for (size_t i = before; i-- > 0;)
        if (json_equal(json_object_get(json_array_get(entries, i), key), value))
            json_array_remove(entries, i);
    if (!added && json_array_size(entries) == before)
        return fail(err, -ENOENT, "%s has no grant '%s'; `cordon grants` lists them", workspace,
                    json_string_value(value));
    if (added && json_array_append(entries, added) < 0)
        return fail_memory(err);
    AUTO_JSON *file = json_pack("{s:i, s:o, s:O}", "format", GRANTS_FORMAT, "workspace",
                                json_lossy(workspace), "grants", entries);
    return json_write_file(folder, name_for(workspace).text, file, SURVIVES_POWER_LOSS, err);
}

int workspace_grants_add(const struct state *state, const char *workspace, json_t *entry,
                         struct error *err)
{
    AUTO_JSON *owned = entry;
    if (!owned)
        return fail_memory(err);
    return rewrite(state, workspace, "grant", json_object_get(owned, "grant"), owned, err);
}

int workspace_grants_remove(const struct state *state, const char *workspace, const char *id,
                            struct error *err)
{
    AUTO_JSON *value = json_lossy(id);
    return value ? rewrite(state, workspace, "id", value, NULL, err) : fail_memory(err);
}
