/* `cordon mcp`, inside a box: `cordon request` and `cordon propose` as MCP tools. */
#include "lib/mcp/mcp.h"

#include "box/request_client.h"
#include "box/verbs.h"
#include "lib/base/options.h"
#include "lib/base/say.h"

#define WHY_PARAMETER "why", MCP_STRING, false, "Your reason, for the person who answers"
#define WAIT_PARAMETER \
    "wait", MCP_BOOLEAN, false, "Return only with the answer, which may take minutes"

struct request_tool {
    enum request_kind kind;
    const char *subject; /* the argument that names what is requested, or NULL */
};

static int ask(void *context, const json_t *arguments, json_t **result, struct error *err)
{
    const struct request_tool *tool = context;
    const struct request request = {
        .kind = tool->kind,
        .wait = json_true_at(arguments, "wait"),
        .subject = tool->subject ? json_text_at(arguments, tool->subject) : "",
        .host = tool->kind == REQUEST_SECRET ? json_text_at(arguments, "host") : NULL,
        .why = json_text_at(arguments, "why"),
    };
    AUTO(request_client_close) struct request_client client = { .fd = -1 };
    TRY(request_send(&client, &request, err));
    TRY(request_wait(&client, &request, err));
    if (!client.reply.id[0])
        return fail(err, -EACCES, "%s", client.reply.text);
    *result = request_reply_json(&client);
    return 0;
}

static int call_propose(void *context, const json_t *arguments, json_t **result, struct error *err)
{
    TRY(propose(json_text_at(arguments, "title"), json_text_at(arguments, "body"), err));
    *result = json_pack("{s:s}", "state", "proposed");
    return 0;
}

static const struct mcp_tool tools[] = {
    { "request_host", "Ask a person to let this sandbox reach a network host.",
      MCP_PARAMETERS(
          { "host", MCP_STRING, true, "HOST or HOST:PORT; the port is 443 unless given" },
          { WHY_PARAMETER }, { WAIT_PARAMETER }),
      ask, &(struct request_tool){ REQUEST_HOST, "host" } },
    { "request_secret",
      "Ask a person to let this sandbox use a secret with one host. Once it is approved, send the "
      "placeholder that this returns in a credential header such as Authorization.",
      MCP_PARAMETERS(
          { "name", MCP_STRING, true, "The secret's name in the user's vault" },
          { "host", MCP_STRING, true, "HOST or HOST:PORT that the secret would be sent to" },
          { WHY_PARAMETER }, { WAIT_PARAMETER }),
      ask, &(struct request_tool){ REQUEST_SECRET, "name" } },
    { "request_read",
      "Ask a person to let this sandbox read a path of their machine. It takes effect when the "
      "sandbox is next started.",
      MCP_PARAMETERS({ "path", MCP_STRING, true, "A file or folder on the user's machine" },
                     { WHY_PARAMETER }, { WAIT_PARAMETER }),
      ask, &(struct request_tool){ REQUEST_READ, "path" } },
    { "request_limit", "Ask a person to raise one of this sandbox's limits.",
      MCP_PARAMETERS(
          { "limit", MCP_STRING, true,
            "KEY=VALUE, as in time=2h; the keys are time, memory, pids, cpus, disk, requests, "
            "upload, tokens, and cost in US dollars" },
          { WHY_PARAMETER }, { WAIT_PARAMETER }),
      ask, &(struct request_tool){ REQUEST_LIMIT, "limit" } },
    { "request_tool",
      "Ask a person to let this sandbox use a tool that runs at a model's provider, or a tool of "
      "an MCP server.",
      MCP_PARAMETERS({ "name", MCP_STRING, true,
                       "A class (search, code, fetch or mcp), the provider's type name for the "
                       "tool, or SERVER/TOOL" },
                     { WHY_PARAMETER }, { WAIT_PARAMETER }),
      ask, &(struct request_tool){ REQUEST_TOOL, "name" } },
    { "request_sudo",
      "Ask a person to give this sandbox sudo, to install system packages. It takes effect when "
      "the sandbox is next started.",
      MCP_PARAMETERS({ WHY_PARAMETER }, { WAIT_PARAMETER }), ask,
      &(struct request_tool){ REQUEST_SUDO } },
    { "request_status", "Say whether an earlier request is still held, approved or refused.",
      MCP_PARAMETERS({ "id", MCP_STRING, true, "The id that an earlier request gave" },
                     { WAIT_PARAMETER }),
      ask, &(struct request_tool){ REQUEST_STATUS, "id" } },
    { "propose",
      "Give this sandbox's work a title and a body, for its commit and its pull request. A person "
      "outside reads them, and pushes the work. A later proposal replaces this one.",
      MCP_PARAMETERS({ "title", MCP_STRING, true, "One line that names the work" },
                     { "body", MCP_STRING, false, "What it changes, and why" }),
      call_propose },
    { 0 },
};

int verb_mcp(char **argv)
{
    static const struct usage usage = {
        .synopsis = "cordon mcp",
        .summary = "Offer `cordon request` and `cordon propose` as MCP tools, on standard input "
                   "and output.",
    };
    static const struct mcp_server server = {
        .name = "cordon",
        .instructions = "You run in a Cordon sandbox. When it refuses something that the task "
                        "needs, ask with these tools. Only a person outside can answer, and a "
                        "request that nobody answers in time is refused.",
        .tools = tools,
    };
    AUTO_STRLIST struct strlist operands = { 0 };
    struct error err;
    if (options_parse(&usage, argv, &operands, &err) < 0)
        return say_error(&err, EXIT_USAGE);
    return mcp_serve(&server, &err) < 0 ? say_error(&err, EXIT_REFUSED) : 0;
}
