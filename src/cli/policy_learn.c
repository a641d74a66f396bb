/* `cordon policy learn`. lib/policy/learn.h has the steps. */
#include "cli/call.h"
#include "cli/verbs.h"
#include "host/approvals/grants.h"
#include "host/config/policy_sources.h"
#include "lib/base/text.h"
#include "lib/policy/learn.h"
#include "lib/policy/render.h"

/* In ASCII only: YAML ends a line, and so a comment, at more characters than the newline. */
static void add_comment(struct buf *out, const char *text, size_t len)
{
    buf_add_text(out, "# ");
    for (size_t i = 0; i < len; i++) {
        uint8_t byte = (uint8_t)text[i];
        buf_printf(out, byte >= ' ' && byte < 0x7f ? "%c" : "\\x%02x", byte);
    }
    buf_add_text(out, "\n");
}

/* Only a profile may have this section, and the result should work with --policy as it stands. */
static int add_agent_section(json_t *agent, struct buf *out)
{
    AUTO_JSON *section = json_pack("{s:O}", "agent", agent);
    AUTO_BUF struct buf text = { 0 };
    TRY(policy_render(section, &text));
    buf_add_text(out, "\n# To keep the agent's set-up, save this file as a profile, with the lines "
                      "below in force.\n");
    for (const char *line = buf_text(&text); *line; line += *line == '\n') {
        size_t len = strcspn(line, "\n");
        add_comment(out, line, len);
        line += len;
    }
    return out->failed;
}

static int print_yaml(const char *box, json_t *document, const struct strlist *notes,
                      struct error *err)
{
    AUTO_JSON *agent = json_incref(json_object_get(document, "agent"));
    json_object_del(document, "agent");
    AUTO_BUF struct buf text = { 0 };
    buf_printf(&text,
               "# What box %s did. Read it before you use it: the box chose these requests.\n",
               box);
    int result = policy_render(document, &text);
    buf_add_text(&text, notes->count ? "\n" : "");
    for (size_t i = 0; i < notes->count; i++)
        add_comment(&text, notes->items[i], strlen(notes->items[i]));
    if (result == 0)
        result = agent ? add_agent_section(agent, &text) : text.failed;
    if (result < 0)
        return fail(err, result, "cannot put what box %s did into one policy: %m", box);
    if (fputs(buf_text(&text), stdout) < 0 || fflush(stdout) != 0)
        return fail(err, -errno, "cannot write to standard output: %m");
    return 0;
}

/* The log leaves out an MCP server's command, and what remains of that entry is not valid. */
static int take_record(void *learning, json_t *record, struct error *err)
{
    json_t *servers = json_object_get(json_object_get(record, "policy"), "mcp"), *server;
    const char *name;
    void *next;
    json_object_foreach_safe(servers, next, name, server)
    {
        if (!json_object_get(server, "url"))
            json_object_del(servers, name);
    }
    return learning_add_record(learning, record, err);
}

static int learn(struct call *call, struct error *err)
{
    const struct box *box = &call->box;
    AUTO(learning_end) struct learning learning = { 0 };
    struct audit_verdict verdict;
    TRY(learning_begin(&learning, err));
    TRY(audit_verify(&call->state, call->owner.id, take_record, &learning, &verdict, err));
    AUTO_JSON *document = NULL;
    AUTO_STRLIST struct strlist notes = { 0 };
    AUTO(policy_free) struct policy stored = { 0 };
    if (box->fd >= 0)
        TRY(policy_load(box, &stored, err)
                ?: grants_merge_for_box(&call->state, box, &stored, NULL, err));
    TRY(learning_to_policy(&learning, box->fd >= 0 ? &stored : NULL, &document, &notes, err));
    if (!call->json)
        return print_yaml(call->owner.name, document, &notes, err);
    AUTO_JSON *report =
        json_pack("{s:O, s:o}", "policy", document, "notes", json_from_strlist(&notes));
    return json_print(report, err);
}

int verb_policy_learn(char **argv)
{
    struct call call = { learn, NEEDS_LOG };
    const struct usage usage = {
        .synopsis = "cordon policy learn [BOX] [--json]",
        .summary = "Print the narrowest policy that covers what a box did. It is not applied.",
        .groups = { { json_option, &call.json } },
        .max_operands = 1,
    };
    return call_perform(&call, &usage, argv);
}
