#include "store/grants.h"

#include "base/options.h"
#include "base/say.h"
#include "base/text.h"
#include "cli/verbs.h"
#include "workspace/workspace.h"

struct grants_flags {
    const char *workspace;
    const char *revoke;
    bool json;
};

static const struct option_spec options[] = {
    { "revoke", OPTION_TEXT, offsetof(struct grants_flags, revoke), "ID",
      "take one back; boxes that already have it keep it" },
    { "workspace", OPTION_TEXT, offsetof(struct grants_flags, workspace), "DIR",
      "in place of the current workspace" },
    { "json", OPTION_FLAG, offsetof(struct grants_flags, json), NULL, "print JSON" },
    { 0 },
};

static int print_entry(json_t *entry, struct error *err)
{
    const char *id, *time, *summary;
    if (json_unpack(entry, "{s:s, s:s, s:s}", "id", &id, "time", &time, "summary", &summary) < 0)
        return fail(err, -EBADMSG, "a stored grant is damaged; --json shows it");
    AUTO_BUF struct buf shown = { 0 };
    AUTO_FREE char *line = text_format("%s  %.10s  %s", id, time, summary);
    if (!line || text_escape(&shown, line, strlen(line), ESCAPE_LINE) < 0)
        return fail_memory(err);
    puts(shown.data);
    return 0;
}

static int run(const struct grants_flags *flags, struct error *err)
{
    AUTO(state_close) struct state state = STATE_INIT;
    AUTO_FREE char *root = NULL;
    TRY(state_open(&state, err));
    if (!flags->workspace)
        TRY(workspace_locate(&root, err));
    else if (!(root = realpath(flags->workspace, NULL)))
        return fail(err, -errno, "cannot find the workspace %s: %m", flags->workspace);
    if (flags->revoke)
        return workspace_grants_remove(&state, root, flags->revoke, err);
    AUTO_JSON *entries = NULL;
    TRY(workspace_grants_read(&state, root, &entries, err));
    if (flags->json)
        return json_print(entries, err);
    for (size_t i = 0; i < json_array_size(entries); i++)
        TRY(print_entry(json_array_get(entries, i), err));
    return 0;
}

int verb_grants(char **argv)
{
    struct grants_flags flags = { 0 };
    const struct usage usage = {
        .synopsis = "cordon grants [--revoke ID] [--workspace DIR] [--json]",
        .summary = "List what `cordon approve --always` has granted to this workspace.",
        .groups = { { options, &flags } },
    };
    AUTO_STRLIST struct strlist operands = { 0 };
    struct error err;
    if (options_parse(&usage, argv, &operands, &err) < 0)
        return say_error(&err, EXIT_USAGE);
    return run(&flags, &err) < 0 ? say_error(&err, EXIT_REFUSED) : 0;
}
