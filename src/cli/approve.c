/* `cordon approve` and `cordon reject`. */
#include "cli/verbs.h"
#include "host/control/requests.h"
#include "lib/base/options.h"
#include "lib/base/say.h"

struct answer_flags {
    bool approves;
    bool once;
    bool always;
    const char *why;
    bool json;
};

static const struct option_spec approve_options[] = {
    { "once", OPTION_FLAG, offsetof(struct answer_flags, once), NULL, "for one request only" },
    { "always", OPTION_FLAG, offsetof(struct answer_flags, always), NULL,
      "for later boxes of this workspace too; see `cordon grants`" },
    { "json", OPTION_FLAG, offsetof(struct answer_flags, json), NULL, "print JSON" },
    { 0 },
};

static const struct option_spec reject_options[] = {
    { "why", OPTION_TEXT, offsetof(struct answer_flags, why), "TEXT", "a reason, for the agent" },
    { "json", OPTION_FLAG, offsetof(struct answer_flags, json), NULL, "print JSON" },
    { 0 },
};

static int answer(const struct answer_flags *flags, const char *id, struct error *err)
{
    if (flags->once && flags->always)
        return fail(err, -EINVAL, "give --once or --always, not both");
    AUTO(state_close) struct state state = STATE_INIT;
    AUTO_JSON *answered = NULL;
    TRY(state_open(&state, err));
    const char *scope = flags->once ? "once" : flags->always ? "always" : "box";
    TRY(flags->approves ? request_approve(&state, id, scope, &answered, err)
                        : request_reject(&state, id, flags->why, &answered, err));
    if (flags->json)
        return json_print(answered, err);
    say("request %s of box %s is %s: %s", id, json_text_at(answered, "box"),
        json_text_at(answered, "answer"), json_text_at(answered, "summary"));
    return 0;
}

static int run(const struct usage *usage, const struct answer_flags *flags, char **argv)
{
    AUTO_STRLIST struct strlist operands = { 0 };
    struct error err;
    if (options_parse(usage, argv, &operands, &err) < 0)
        return say_error(&err, EXIT_USAGE);
    int result = answer(flags, operands.items[0], &err);
    return result < 0 ? say_error(&err, result == -EINVAL ? EXIT_USAGE : EXIT_REFUSED) : 0;
}

int verb_approve(char **argv)
{
    struct answer_flags flags = { .approves = true };
    const struct usage usage = {
        .synopsis = "cordon approve ID [--once | --always]",
        .summary = "Grant a held request, for as long as its box exists.",
        .groups = { { approve_options, &flags } },
        .min_operands = 1,
        .max_operands = 1,
    };
    return run(&usage, &flags, argv);
}

int verb_reject(char **argv)
{
    struct answer_flags flags = { 0 };
    const struct usage usage = {
        .synopsis = "cordon reject ID [--why TEXT]",
        .summary = "Refuse a held request.",
        .groups = { { reject_options, &flags } },
        .min_operands = 1,
        .max_operands = 1,
    };
    return run(&usage, &flags, argv);
}
