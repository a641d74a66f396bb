#include "cli/ui/request_view.h"
#include "cli/verbs.h"
#include "host/control/requests.h"
#include "lib/base/options.h"
#include "lib/base/say.h"

static const struct option_spec options[] = {
    { "json", OPTION_FLAG, 0, NULL, "print JSON" },
    { 0 },
};

static int print_requests(const json_t *requests, struct error *err)
{
    AUTO_BUF struct buf text = { 0 };
    for (size_t i = 0; i < json_array_size(requests); i++) {
        buf_add_text(&text, i ? "\n" : "");
        if (request_view(json_array_get(requests, i), window_of(STDOUT_FILENO).columns,
                         wants_colour(STDOUT_FILENO), &text) < 0)
            return fail_memory(err);
    }
    fputs(buf_text(&text), stdout);
    fflush(stdout);
    if (isatty(STDOUT_FILENO))
        say(text.len ? "answer with `cordon approve ID` or `cordon reject ID`"
                     : "no request is waiting");
    return 0;
}

static int list_pending(bool json, struct error *err)
{
    AUTO(state_close) struct state state = STATE_INIT;
    AUTO_JSON *requests = NULL;
    AUTO_STRLIST struct strlist silent = { 0 };
    TRY(state_open(&state, err));
    TRY(requests_list(&state, &requests, &silent, err));
    requests_say_silent(&silent);
    return json ? json_print(requests, err) : print_requests(requests, err);
}

int verb_pending(char **argv)
{
    bool json = false;
    const struct usage usage = {
        .synopsis = "cordon pending [--json]",
        .summary = "List the requests that wait for an answer, from every box, oldest first.",
        .groups = { { options, &json } },
    };
    AUTO_STRLIST struct strlist operands = { 0 };
    struct error err;
    if (options_parse(&usage, argv, &operands, &err) < 0)
        return say_error(&err, EXIT_USAGE);
    return list_pending(json, &err) < 0 ? say_error(&err, EXIT_REFUSED) : 0;
}
