/* `cordon request`, inside a box. */
#include "box/request_client.h"
#include "box/verbs.h"
#include "lib/base/options.h"
#include "lib/base/say.h"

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

static void tell(const struct request *request, const struct reply *reply)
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
    AUTO(asking_close) struct asking asking = ASKING_INIT;
    TRY(asking_begin(&asking, request, err));
    if (!json && request->kind != REQUEST_STATUS && asking.reply.id[0]) {
        printf("%s\n", asking.reply.id);
        fflush(stdout);
    }
    TRY(asking_finish(&asking, request, err));
    AUTO_JSON *described = json ? asking_describe(&asking) : NULL;
    if (json)
        TRY(json_print(described, err));
    else
        tell(request, &asking.reply);
    bool undecided = request->kind == REQUEST_STATUS && asking.reply.state == REPLY_HELD;
    return asking.reply.state == REPLY_REFUSED || undecided ? EXIT_REFUSED : 0;
}

static int run(enum request_kind kind, const char *synopsis, const char *summary, char **argv)
{
    struct request_flags flags = { 0 };
    const struct usage usage = {
        .synopsis = synopsis,
        .summary = summary,
        .groups = { { answer_options, &flags },
                    { kind == REQUEST_STATUS ? NULL : reason_options, &flags },
                    { kind == REQUEST_SECRET ? secret_options : NULL, &flags } },
        .min_operands = 1,
        .max_operands = 1,
    };
    AUTO_STRLIST struct strlist operands = { 0 };
    struct error err;
    if (options_parse(&usage, argv, &operands, &err) < 0)
        return say_error(&err, EXIT_USAGE);
    const struct request request = { kind, flags.wait, operands.items[0], flags.host, flags.why };
    int code = ask(&request, flags.json, &err);
    return code < 0 ? say_error(&err, code == -EINVAL ? EXIT_USAGE : EXIT_REFUSED) : code;
}

static int request_host(char **argv)
{
    return run(REQUEST_HOST, "cordon request host HOST[:PORT] [--why TEXT] [--wait]",
               "Ask a person to let this box reach a host. The port is 443 unless given.", argv);
}

static int request_secret(char **argv)
{
    return run(REQUEST_SECRET, "cordon request secret NAME --host HOST [--why TEXT] [--wait]",
               "Ask a person to let this box use a secret with a host, by way of a placeholder.",
               argv);
}

static int request_read(char **argv)
{
    return run(REQUEST_READ, "cordon request read PATH [--why TEXT] [--wait]",
               "Ask a person to let this box read a path of the host, from its next start.", argv);
}

static int request_limit(char **argv)
{
    return run(REQUEST_LIMIT, "cordon request limit KEY=VALUE [--why TEXT] [--wait]",
               "Ask a person to raise a limit: time, memory, pids, disk, requests or upload.",
               argv);
}

static int request_status(char **argv)
{
    return run(REQUEST_STATUS, "cordon request status ID [--wait]",
               "Say what became of a request. Exits 0 only if it was approved.", argv);
}

int verb_request(char **argv)
{
    static const struct verb kinds[] = {
        { "host", request_host, "ask to reach a host" },
        { "secret", request_secret, "ask to use a secret with a host" },
        { "read", request_read, "ask to read a path of the host" },
        { "limit", request_limit, "ask for a higher limit" },
        { "status", request_status, "say what became of a request" },
        { 0 },
    };
    return verbs_dispatch("cordon request", kinds, argv);
}
