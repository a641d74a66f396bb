/* `cordon mcp`, on the host: boxes as tools. None of them approves or applies. */
#include "lib/mcp/mcp.h"

#include "lib/base/options.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/base/work_tree.h"
#include "services/serve/delegate.h"
#include "services/serve/files.h"
#include "services/serve/verbs.h"

#include <signal.h>

/* The limit on a text in a tool's result. A model could not use more. */
#define TEXT_MAX (256 * KIB)
#define DEFAULT_SECONDS 120

struct session {
    struct serve_config config;
    struct strlist started; /* ids; the last is the box that a tool means by default */
};

static int start_box(struct session *session, struct served *served, struct error *err)
{
    const struct strlist *workspaces = &session->config.workspaces;
    AUTO_JSON *record = json_object();
    const struct box_spec spec = { workspaces->count ? workspaces->items[0] : NULL, NULL, record };
    TRY(served_create(&session->config, &spec, served, err));
    return strlist_add(&session->started, served->box.id) < 0 ? fail_memory(err) : 0;
}

/* Finds only this session's boxes, because another session may have a wider policy. */
static int choose_box(struct session *session, const json_t *arguments, struct served *served,
                      struct error *err)
{
    const char *word = json_text_at(arguments, "box");
    const struct strlist *started = &session->started;
    if (!word && started->count == 0)
        return start_box(session, served, err);
    word = word ? word : started->items[started->count - 1];
    int result = served_find(&session->config, word, false, served, err);
    if (result == -ENOENT || (result == 0 && !strlist_has(started, served->box.id)))
        return fail(err, -ENOENT, "there is no box '%.100s'; create_box makes one", word);
    return result;
}

static int tool_create_box(void *session, const json_t *arguments, json_t **result,
                           struct error *err)
{
    AUTO_SERVED struct served served = SERVED_INIT;
    TRY(start_box(session, &served, err));
    *result = box_describe(&served.box);
    return 0;
}

static int tool_list_boxes(void *context, const json_t *arguments, json_t **result,
                           struct error *err)
{
    const struct session *session = context;
    AUTO_JSON *boxes = json_array();
    for (size_t i = 0; i < session->started.count; i++) {
        AUTO_SERVED struct served served = SERVED_INIT;
        int found = served_find(&session->config, session->started.items[i], false, &served, err);
        if (found == -ENOENT)
            continue;
        TRY(found);
        if (json_array_append_new(boxes, box_describe(&served.box)) < 0)
            return fail_memory(err);
    }
    *result = json_pack("{s:O}", "boxes", boxes);
    return 0;
}

static int tool_stop_box(void *session, const json_t *arguments, json_t **result, struct error *err)
{
    AUTO_SERVED struct served served = SERVED_INIT;
    TRY(choose_box(session, arguments, &served, err));
    TRY(control_stop(&served.box, 0, err));
    *result = json_pack("{s:s, s:s}", "box", served.box.name, "state", "stopped");
    return 0;
}

static int tool_run_command(void *session, const json_t *arguments, json_t **result,
                            struct error *err)
{
    json_int_t seconds = json_int_or(arguments, "timeout", DEFAULT_SECONDS);
    if (seconds < 1 || seconds > INT32_MAX)
        return fail(err, -EINVAL, "'timeout' is a number of seconds, from 1 up");
    AUTO_SERVED struct served served = SERVED_INIT;
    TRY(choose_box(session, arguments, &served, err));
    AUTO(job_request_free) struct job_request job = { 0 };
    strlist_add_all(&job.argv, WORDS("sh", "-c", (char *)json_text_at(arguments, "command")));
    AUTO_COMMAND struct command command = COMMAND_INIT;
    TRY(command_start(&served, &job, NULL, &command, err));
    command_feed(&command, NULL);
    command_limit(&command, (uint64_t)seconds * 1000);
    AUTO_BUF struct buf output = { .limit = TEXT_MAX };
    AUTO_BUF struct buf errors = { .limit = TEXT_MAX };
    bool truncated = command_collect(&command, &output, &errors);
    *result = json_pack("{s:s, s:i, s:o, s:o, s:b, s:o}", "box", served.box.name, "exit_code",
                        command.exit_code, "stdout", json_lossy_bytes(&output), "stderr",
                        json_lossy_bytes(&errors), "truncated", truncated, "why",
                        json_lossy(command.why.text[0] ? command.why.text : NULL));
    return 0;
}

static int tool_read_file(void *session, const json_t *arguments, json_t **result,
                          struct error *err)
{
    AUTO_SERVED struct served served = SERVED_INIT;
    AUTO_BUF struct buf content = { .limit = TEXT_MAX };
    TRY(choose_box(session, arguments, &served, err));
    int outcome =
        files_run(&served, "read", json_text_at(arguments, "path"), NULL, NULL, &content, err);
    if (outcome < 0 && outcome != -EMSGSIZE)
        return outcome;
    *result =
        json_pack("{s:o, s:b}", "content", json_lossy_bytes(&content), "truncated", outcome < 0);
    return 0;
}

static int tool_write_file(void *session, const json_t *arguments, json_t **result,
                           struct error *err)
{
    AUTO_SERVED struct served served = SERVED_INIT;
    AUTO_BUF struct buf content = { 0 };
    if (buf_add_text(&content, json_text_at(arguments, "content")) < 0)
        return fail_memory(err);
    TRY(choose_box(session, arguments, &served, err));
    return files_entry(&served, "write", json_text_at(arguments, "path"), NULL, &content, result,
                       err);
}

static int tool_list_folder(void *session, const json_t *arguments, json_t **result,
                            struct error *err)
{
    const char *path = json_text_at(arguments, "path");
    AUTO_SERVED struct served served = SERVED_INIT;
    AUTO_JSON *entries = NULL;
    TRY(choose_box(session, arguments, &served, err));
    TRY(files_call(&served, "list", path ? path : ".", NULL, NULL, &entries, err));
    *result = json_pack("{s:O}", "entries", entries);
    return 0;
}

static int tool_show_diff(void *session, const json_t *arguments, json_t **result,
                          struct error *err)
{
    AUTO_SERVED struct served served = SERVED_INIT;
    TRY(choose_box(session, arguments, &served, err));
    TRY(cordon_ask(WORDS("diff", served.box.id, "--json", "--peek"), NULL, result, err));
    if (json_string_length(json_object_get(*result, "patch")) > TEXT_MAX)
        json_object_set_new(*result, "patch", json_null());
    return 0;
}

#define BOX_PARAMETER \
    "box", MCP_STRING, false, "A box's name. Default: the newest, made if there is none"
#define PATH_HELP "In the box; a relative path starts at the workspace"

static const struct mcp_tool tools[] = {
    { "run_command", "Run a shell command in the box's workspace, and wait for it to end.",
      MCP_PARAMETERS({ "command", MCP_STRING, true, "For sh -c" },
                     { "timeout", MCP_INTEGER, false, "Seconds until it is killed; default 120" },
                     { BOX_PARAMETER }),
      tool_run_command },
    { "read_file", "Read a file in the box, as text.",
      MCP_PARAMETERS({ "path", MCP_STRING, true, PATH_HELP }, { BOX_PARAMETER }), tool_read_file },
    { "write_file", "Write a file in the box, and make its folders if need be.",
      MCP_PARAMETERS({ "path", MCP_STRING, true, PATH_HELP },
                     { "content", MCP_STRING, true, "The whole text" }, { BOX_PARAMETER }),
      tool_write_file },
    { "list_folder", "List a folder in the box.",
      MCP_PARAMETERS({ "path", MCP_STRING, false, PATH_HELP }, { BOX_PARAMETER }),
      tool_list_folder },
    { "show_diff", "Show what the box has changed in its copy of the workspace.",
      MCP_PARAMETERS({ BOX_PARAMETER }), tool_show_diff },
    { "create_box", "Start another box, on a fresh copy of the workspace.", MCP_PARAMETERS({ 0 }),
      tool_create_box },
    { "list_boxes", "List the boxes that were started here.", MCP_PARAMETERS({ 0 }),
      tool_list_boxes },
    { "stop_box", "Stop a box. Its changes stay, for a person to review.",
      MCP_PARAMETERS({ "box", MCP_STRING, true, "A box's name" }), tool_stop_box },
    { 0 },
};

/* `cordon rm` refuses a box that holds unapplied work, so such a box is kept. */
static void session_close(struct session *session)
{
    for (size_t i = 0; i < session->started.count; i++) {
        AUTO_SERVED struct served served = SERVED_INIT;
        struct error err;
        if (served_find(&session->config, session->started.items[i], false, &served, &err) < 0 ||
            served_remove(&served, false, &err) == 0)
            continue;
        /* The box is the user's now, and no longer counts against any limit. */
        served_release(&served);
        say("box %s is kept; `cordon diff %s` shows its work", served.box.name, served.box.name);
    }
    strlist_free(&session->started);
    serve_config_close(&session->config);
}

static int dev_null = -1;

/* Ends the input, so that mcp_serve returns and session_close stops the boxes. */
static void on_stop_signal(int number)
{
    dup2(dev_null, STDIN_FILENO);
}

struct flags {
    const char *workspace;
    const char *mode;
};

static const struct option_spec options[] = {
    { "workspace", OPTION_TEXT, offsetof(struct flags, workspace), "DIR",
      "default: the git work tree, else here" },
    { "workspace-mode", OPTION_TEXT, offsetof(struct flags, mode), "MODE",
      "snapshot, or none for an empty folder" },
    { 0 },
};

static int configure(struct serve_config *config, char **argv, struct error *err)
{
    struct flags flags = { .mode = "snapshot" };
    const struct usage usage = {
        .synopsis = "cordon mcp [OPTIONS]",
        .summary = "Offer boxes as MCP tools, on standard input and output.",
        .groups = { { options, &flags }, { policy_options, &config->flags } },
    };
    AUTO_STRLIST struct strlist operands = { 0 };
    AUTO_STRLIST struct strlist workspaces = { 0 };
    AUTO_FREE char *located = NULL;
    TRY(options_parse(&usage, argv, &operands, err));
    if (text_equal(flags.mode, "none"))
        return serve_config_open(config, &workspaces, err);
    if (!text_equal(flags.mode, "snapshot"))
        return fail(err, -EINVAL, "--workspace-mode is 'snapshot' or 'none', not '%s'", flags.mode);
    if (!flags.workspace)
        TRY(workspace_locate(&located, err));
    if (strlist_add(&workspaces, flags.workspace ? flags.workspace : located) < 0)
        return fail_memory(err);
    return serve_config_open(config, &workspaces, err);
}

int verb_mcp(char **argv)
{
    AUTO(session_close)
    struct session session = { { STATE_INIT, "mcp", .boxes_max = BOXES_MAX_DEFAULT } };
    const struct mcp_server server = {
        .name = "cordon",
        .instructions = "These tools work in a sandbox, on a copy of the user's project. The "
                        "user's own files change only when the user reviews the diff and takes it.",
        .tools = tools,
        .context = &session,
    };
    struct error err;
    if (configure(&session.config, argv, &err) < 0)
        return say_error(&err, EXIT_USAGE);
    dev_null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    signal(SIGTERM, on_stop_signal);
    signal(SIGINT, on_stop_signal);
    signal(SIGHUP, on_stop_signal);
    return mcp_serve(&server, &err) < 0 ? say_error(&err, EXIT_REFUSED) : 0;
}
