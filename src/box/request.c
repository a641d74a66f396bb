/* `cordon request`, inside a box. */
#include "box/request_client.h"
#include "box/verbs.h"
#include "lib/base/options.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#include <stdio.h>

struct request_flags {
    const char *host;
    const char *why;
    bool wait;
    bool json;
};

static const struct option_spec reason_options[] = {
    { "why", OPTION_TEXT, offsetof(struct request_flags, why), "TEXT",
      "your reason, for the person who answers" },
    { 0 },
};

static const struct option_spec answer_options[] = {
    { "wait", OPTION_FLAG, offsetof(struct request_flags, wait), NULL,
      "wait for the answer; exit 0 if approved, and 1 if not" },
    { "json", OPTION_FLAG, offsetof(struct request_flags, json), NULL, "print JSON" },
    { 0 },
};

static const struct option_spec secret_options[] = {
    { "host", OPTION_TEXT, offsetof(struct request_flags, host), "HOST[:PORT]",
      "the host that the secret would be sent to" },
    { 0 },
};

static void print_reply(const struct request *request, const struct reply *reply)
{
    if (request->kind == REQUEST_STATUS)
        printf("%s\n", reply->text);
    else if (reply->state == REPLY_HELD)
        say("%s; `cordon request status %s --wait` waits for that", reply->text, reply->id);
    else
        say("%s", reply->text);
    if (reply->placeholder[0] && reply->state != REPLY_REFUSED)
        say("%ssend %s in place of the secret, in a credential header",
            reply->state == REPLY_HELD ? "once it is approved, " : "", reply->placeholder);
}

static int ask(const struct request *request, bool json, struct error *err)
{
    AUTO(request_client_close) struct request_client client = { .fd = -1 };
    TRY(request_send(&client, request, err));
    if (!json && request->kind != REQUEST_STATUS && client.reply.id[0]) {
        printf("%s\n", client.reply.id);
        fflush(stdout);
    }
    TRY(request_wait(&client, request, err));
    AUTO_JSON *described = json ? request_reply_json(&client) : NULL;
    if (json)
        TRY(json_print(described, err));
    else
        print_reply(request, &client.reply);
    bool undecided = request->kind == REQUEST_STATUS && client.reply.state == REPLY_HELD;
    return client.reply.state == REPLY_REFUSED || undecided ? EXIT_REFUSED : 0;
}

static int run(char **argv);

static const struct verb kinds[REQUEST_KINDS + 1] = {
    [REQUEST_HOST] = { "host", run, "ask to reach a host" },
    [REQUEST_SECRET] = { "secret", run, "ask to use a secret with a host" },
    [REQUEST_READ] = { "read", run, "ask to read a path of the host" },
    [REQUEST_LIMIT] = { "limit", run, "ask for a higher limit" },
    [REQUEST_TOOL] = { "tool", run,
                       "ask to use a tool of a model's provider, or of an MCP server" },
    [REQUEST_SUDO] = { "sudo", run, "ask for root inside this box" },
    [REQUEST_STATUS] = { "status", run, "say what became of a request" },
};

static const struct usage usages[REQUEST_KINDS] = {
    [REQUEST_HOST] = { "cordon request host HOST[:PORT] [--why TEXT] [--wait]",
                       "Ask a person to let this box reach a host. The port is 443 unless given." },
    [REQUEST_SECRET] = { "cordon request secret NAME --host HOST [--why TEXT] [--wait]",
                         "Ask a person to let this box use a secret with a host, by way of a "
                         "placeholder." },
    [REQUEST_READ] = { "cordon request read PATH [--why TEXT] [--wait]",
                       "Ask a person to let this box read a path of the host, from its next "
                       "start." },
    [REQUEST_LIMIT] = { "cordon request limit KEY=VALUE [--why TEXT] [--wait]",
                        "Ask a person to raise a limit: time, memory, pids, cpus, disk, requests, "
                        "upload, tokens, or cost in US dollars." },
    [REQUEST_TOOL] = { "cordon request tool NAME [--why TEXT] [--wait]",
                       "Ask a person to let this box use a tool. NAME is a class (search, code, "
                       "fetch or mcp), a provider's type name, or SERVER/TOOL." },
    [REQUEST_SUDO] = { "cordon request sudo [--why TEXT] [--wait]",
                       "Ask a person to give this box sudo, from its next start." },
    [REQUEST_STATUS] = { "cordon request status ID [--wait]",
                         "Say what became of a request. Exits 0 only if it was approved." },
};

static int run(char **argv)
{
    enum request_kind kind = 0;
    while (kind < REQUEST_STATUS && !text_equal(kinds[kind].name, argv[0]))
        kind++;
    struct request_flags flags = { 0 };
    const struct usage usage = {
        .synopsis = usages[kind].synopsis,
        .summary = usages[kind].summary,
        .groups = { { answer_options, &flags },
                    { kind == REQUEST_STATUS ? NULL : reason_options, &flags },
                    { kind == REQUEST_SECRET ? secret_options : NULL, &flags } },
        .min_operands = kind != REQUEST_SUDO,
        .max_operands = kind != REQUEST_SUDO,
    };
    AUTO_STRLIST struct strlist operands = { 0 };
    struct error err;
    if (options_parse(&usage, argv, &operands, &err) < 0)
        return say_error(&err, EXIT_USAGE);
    const char *subject = operands.count ? operands.items[0] : "";
    const struct request request = { kind, flags.wait, subject, flags.host, flags.why };
    int code = ask(&request, flags.json, &err);
    return code < 0 ? say_error(&err, code == -EINVAL ? EXIT_USAGE : EXIT_REFUSED) : code;
}

int verb_request(char **argv)
{
    return verbs_dispatch("cordon request", kinds, argv);
}
