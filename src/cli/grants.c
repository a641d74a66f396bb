/* `cordon grants`: listing and revoking. */
#include "host/approvals/grants.h"

#include "cli/call.h"
#include "cli/verbs.h"
#include "host/control/control.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/base/work_tree.h"

#define FLAG(field) offsetof(struct grants_flags, field)

struct grants_flags {
    const char *workspace;
    const char *revoke;
    bool all;
};

static const struct option_spec options[] = {
    { "all", OPTION_FLAG, FLAG(all), NULL, "those of every workspace and box" },
    { "revoke", OPTION_TEXT, FLAG(revoke), "ID", "take one from every box, running ones too" },
    { "workspace", OPTION_TEXT, FLAG(workspace), "DIR", "in place of the current workspace" },
    { 0 },
};

/* Appends ENTRIES to LIST, each with the box or workspace that it belongs to. BOX is NULL for a
 * workspace's. */
static int add_entries(json_t *list, json_t *entries, const char *workspace, const struct box *box,
                       struct error *err)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t *owner = json_pack("{s:s, s:o, s:s?}", "scope", box ? "box" : "always", "workspace",
                                  json_lossy(workspace), "box", box ? box->name : NULL);
        if (json_object_update_new(json_array_get(entries, i), owner) < 0)
            return fail(err, -EBADMSG, "the grants of %s are damaged", workspace);
    }
    return json_array_extend(list, entries) < 0 ? fail_memory(err) : 0;
}

static int add_workspace(const struct state *state, const char *workspace, json_t *list,
                         struct error *err)
{
    AUTO_JSON *entries = NULL;
    TRY(workspace_grants_read(state, workspace, &entries, err));
    return add_entries(list, entries, workspace, NULL, err);
}

static int add_box(void *list, struct box *box, struct error *err)
{
    AUTO(box_approvals_free) struct box_approvals stored = { 0 };
    if (box->is_half_made)
        return 0;
    TRY(box_approvals_read(box, &stored, err));
    return add_entries(list, stored.grants, box->workspace, box, err);
}

static int add_all(const struct state *state, json_t *list, struct error *err)
{
    AUTO_STRLIST struct strlist workspaces = { 0 };
    TRY(workspace_grants_list(state, &workspaces, err));
    for (size_t i = 0; i < workspaces.count; i++)
        TRY(add_workspace(state, workspaces.items[i], list, err));
    return box_each(state, add_box, list, err);
}

static int print_entry(json_t *entry, bool with_owner, struct error *err)
{
    const char *id, *time, *summary, *box = json_text_at(entry, "box");
    if (json_unpack(entry, "{s:s, s:s, s:s}", "id", &id, "time", &time, "summary", &summary) < 0)
        return fail(err, -EBADMSG, "a stored grant is damaged; --json shows it");
    AUTO_BUF struct buf line = { 0 };
    AUTO_BUF struct buf shown = { 0 };
    buf_printf(&line, "%s  %-10.10s  ", id, time);
    if (with_owner)
        buf_printf(&line, "%s %s  ", box ? "box" : "always in",
                   box ?: json_text_at(entry, "workspace"));
    if (buf_add_text(&line, summary) < 0 ||
        text_escape(&shown, line.data, line.len, ESCAPE_LINE) < 0)
        return fail_memory(err);
    puts(shown.data);
    return 0;
}

struct revoking {
    const char *workspace;
    const char *box; /* or NULL for all of the workspace's */
    json_t *grant;
    struct error failure; /* the last failure; the other boxes must still lose the grant */
};

static int take_from_stopped(struct box *box, const json_t *grant, struct error *err)
{
    AUTO(box_approvals_free) struct box_approvals stored = { 0 };
    TRY(box_approvals_read(box, &stored, err));
    if (!grants_drop(stored.grants, grant))
        return 0;
    TRY(box_claim(box, err));
    box_approvals_free(&stored);
    TRY(box_approvals_read(box, &stored, err));
    grants_drop(stored.grants, grant);
    return box_approvals_write(box, &stored, err);
}

/* A running box is told through its monitor, and a stopped one has its file edited. The box may
 * start or stop meanwhile, so this tries both until one works. */
static int take_from(struct box *box, json_t *grant, struct error *err)
{
    for (;;) {
        AUTO_JSON *reply = NULL;
        int result =
            control_call(box, json_pack("{s:s, s:O}", "op", "revoke", "grant", grant), &reply, err);
        if (json_text_at(reply, "stopped"))
            say("stopped box %s: %s", box->name, json_text_at(reply, "stopped"));
        if (result != -ESRCH && result != -EPIPE)
            return result;
        result = box->is_half_made ? 0 : take_from_stopped(box, grant, err);
        if (result != -EBUSY)
            return result;
    }
}

static int visit_box(void *context, struct box *box, struct error *err)
{
    struct revoking *self = context;
    bool has_it =
        self->box ? text_equal(box->name, self->box) : text_equal(box->workspace, self->workspace);
    if (has_it && take_from(box, self->grant, err) < 0) {
        say("box %s still has the grant: %s", box->name, err->text);
        self->failure = *err;
    }
    return 0;
}

static int revoke_entry(const struct state *state, const json_t *entry, struct error *err)
{
    struct revoking self = { json_text_at(entry, "workspace"), json_text_at(entry, "box"),
                             json_object_get(entry, "grant") };
    if (!self.box)
        TRY(workspace_grants_replace(state, self.workspace, self.grant, NULL, err));
    TRY(box_each(state, visit_box, &self, err));
    return self.failure.code ? fail(err, self.failure.code, "stop each box that is named above")
                             : 0;
}

/* A fork holds its parent's grants under the same ids. */
static int revoke_one(const struct state *state, const json_t *list, const char *id,
                      struct error *err)
{
    size_t found = 0;
    int result = 0;
    struct error why;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        if (!text_equal(json_text_or_empty(entry, "id"), id))
            continue;
        found++;
        if (revoke_entry(state, entry, &why) < 0)
            result = fail(err, why.code, "%s", why.text);
    }
    return found
               ? result
               : fail(err, -ENOENT, "there is no grant '%s'; `cordon grants --all` lists them", id);
}

static int gather(const struct state *state, const struct grants_flags *flags,
                  const struct strlist *operands, json_t *list, struct error *err)
{
    if (operands->count > 0) {
        AUTO(box_close) struct box box = BOX_INIT;
        TRY(cli_find_box(state, operands, &box, err));
        TRY(add_workspace(state, box.workspace, list, err));
        return add_box(list, &box, err);
    }
    if (flags->all || flags->revoke)
        return add_all(state, list, err);
    AUTO_FREE char *root = NULL;
    if (!flags->workspace)
        TRY(workspace_locate(&root, err));
    else if (!(root = realpath(flags->workspace, NULL)))
        return fail(err, -errno, "cannot find the workspace %s: %m", flags->workspace);
    return add_workspace(state, root, list, err);
}

static int check_flags(struct call *call, struct error *err)
{
    const struct grants_flags *flags = call->flags;
    if (call->operands.count + flags->all + (flags->workspace != NULL) > 1)
        return fail(err, -EINVAL, "give only one of BOX, --all and --workspace");
    return 0;
}

static int run(struct call *call, struct error *err)
{
    const struct grants_flags *flags = call->flags;
    AUTO_JSON *list = json_array();
    TRY(gather(&call->state, flags, &call->operands, list, err));
    if (flags->revoke)
        return revoke_one(&call->state, list, flags->revoke, err);
    if (call->json)
        return json_print(list, err);
    for (size_t i = 0; i < json_array_size(list); i++)
        TRY(print_entry(json_array_get(list, i), flags->all || call->operands.count > 0, err));
    return 0;
}

int verb_grants(char **argv)
{
    struct grants_flags flags = { 0 };
    struct call call = { run, NEEDS_STATE, &flags, check_flags };
    const struct usage usage = {
        .synopsis = "cordon grants [BOX | --all] [--revoke ID]",
        .summary = "List what was approved with --always for this workspace, or all that BOX has.",
        .groups = { { options, &flags }, { json_option, &call.json } },
        .max_operands = 1,
    };
    return call_perform(&call, &usage, argv);
}
