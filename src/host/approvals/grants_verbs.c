/* What the verbs and the launch do with lasting grants, and the monitor does not. */
#include "host/approvals/grants.h"
#include "lib/base/text.h"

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

int box_approvals_read(const struct box *box, struct box_approvals *stored, struct error *err)
{
    int format = box_approvals_load(box, stored, err);
    TRY(format);
    if (format < BOX_APPROVALS_FORMAT && migrate(box, stored, err) < 0)
        return fail_within(err, "box %s", box->name);
    return 0;
}

int workspace_grants_list(const struct state *state, struct strlist *workspaces, struct error *err)
{
    return state_list_workspaces(state, GRANTS_FOLDER, workspaces, err);
}

/* A box's higher limit ends when a flag or a file sets that limit anew. */
static bool drop_overruled(json_t *entries, struct limits limits)
{
    size_t before = json_array_size(entries);
    for (size_t i = before; i-- > 0;) {
        const json_t *entry = json_array_get(entries, i);
        AUTO_JSON *now = grant_limit_in(json_object_get(entry, "grant"), limits);
        if (now && !json_equal(now, json_object_get(entry, "over")))
            json_array_remove(entries, i);
    }
    return json_array_size(entries) < before;
}

int grants_merge_for_workspace(const struct state *state, const char *workspace,
                               struct policy *policy, struct error *err)
{
    return grants_merge((struct grant_site){ state, workspace }, NULL, policy, NULL, err);
}

int grants_merge_for_box(const struct state *state, const struct box *box, struct policy *policy,
                         json_t *traffic, struct error *err)
{
    AUTO(box_approvals_free) struct box_approvals own = { 0 };
    TRY(box_approvals_read(box, &own, err));
    bool has_changed = drop_overruled(own.grants, policy->limits) || own.is_migrated;
    if (has_changed && box->lock >= 0)
        TRY(box_approvals_write(box, &own, err));
    return grants_merge(grant_site_of(state, box), own.grants, policy, traffic, err);
}
