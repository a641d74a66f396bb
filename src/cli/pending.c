/* `cordon pending`: listing the held requests. */
#include "cli/call.h"
#include "cli/ui/request_view.h"
#include "cli/verbs.h"
#include "host/control/requests.h"
#include "lib/base/say.h"

static const struct option_spec options[] = {
    { "full", OPTION_FLAG, 0, NULL, "do not cut a long preview to fit the window" },
    { 0 },
};

static int print_requests(const json_t *requests, bool full, struct error *err)
{
    struct layout layout = layout_of_output();
    if (full)
        layout.preview_lines = SIZE_MAX;
    AUTO_BUF struct buf text = { 0 };
    for (size_t i = 0; i < json_array_size(requests); i++) {
        buf_add_text(&text, i ? "\n" : "");
        if (request_view(json_array_get(requests, i), layout, &text) < 0)
            return fail_memory(err);
    }
    fputs(buf_text(&text), stdout);
    fflush(stdout);
    if (isatty(STDOUT_FILENO))
        say(text.len ? "answer with `cordon approve ID` or `cordon reject ID`"
                     : "no request is waiting");
    return 0;
}

static int list_pending(struct call *call, struct error *err)
{
    const bool *full = call->flags;
    AUTO_JSON *requests = NULL;
    AUTO_STRLIST struct strlist silent = { 0 };
    TRY(requests_list(&call->state, &requests, &silent, err));
    requests_say_silent(&silent);
    return call->json ? json_print(requests, err) : print_requests(requests, *full, err);
}

int verb_pending(char **argv)
{
    bool full = false;
    struct call call = { list_pending, NEEDS_STATE, &full };
    const struct usage usage = {
        .synopsis = "cordon pending [--full] [--json]",
        .summary = "List the requests that wait for an answer, from every box, oldest first.",
        .groups = { { options, &full }, { json_option, &call.json } },
    };
    return call_perform(&call, &usage, argv);
}
