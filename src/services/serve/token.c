#include "lib/base/options.h"
#include "lib/base/say.h"
#include "services/serve/tokens.h"
#include "services/serve/verbs.h"

#include <stdio.h>

struct flags {
    bool approver;
    bool rotate;
};

static const struct option_spec options[] = {
    { "approver", OPTION_FLAG, offsetof(struct flags, approver), NULL,
      "the token that can approve and apply; give it to no program" },
    { "rotate", OPTION_FLAG, offsetof(struct flags, rotate), NULL,
      "replace it first; the old one stops working at once" },
    { 0 },
};

static int print_token(const struct flags *flags, struct error *err)
{
    AUTO(state_close) struct state state = STATE_INIT;
    struct tokens tokens;
    TRY(state_open(&state, err));
    if (flags->rotate)
        TRY(tokens_rotate(&state, flags->approver ? ROLE_APPROVER : ROLE_CLIENT, err));
    TRY(tokens_read(&state, &tokens, err));
    if (puts(flags->approver ? tokens.approver.text : tokens.client.text) < 0 || fflush(stdout))
        return fail(err, -errno, "cannot print the token: %m");
    return 0;
}

int verb_token(char **argv)
{
    struct flags flags = { 0 };
    const struct usage usage = {
        .synopsis = "cordon token [--approver] [--rotate]",
        .summary = "Print the client's bearer token for `cordon serve`, which is also the E2B API "
                   "key.",
        .groups = { { options, &flags } },
    };
    AUTO_STRLIST struct strlist operands = { 0 };
    struct error err;
    if (options_parse(&usage, argv, &operands, &err) < 0)
        return say_error(&err, EXIT_USAGE);
    return print_token(&flags, &err) < 0 ? say_error(&err, EXIT_REFUSED) : 0;
}
