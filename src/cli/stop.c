#include "cli/find_box.h"
#include "cli/verbs.h"
#include "host/control/control.h"
#include "lib/base/options.h"
#include "lib/base/say.h"
#include "lib/base/units.h"

#define GRACE_MAX_MS (24 * 3600 * 1000U)

static const struct option_spec options[] = {
    { "time", OPTION_TEXT, 0, "DURATION", "how long it gets after SIGTERM; default 5s", 't' },
    { 0 },
};

int verb_stop(char **argv)
{
    const char *grace = "5s";
    const struct usage usage = {
        .synopsis = "cordon stop [BOX] [--time DURATION]",
        .summary = "Stop a box. Its files stay, and `cordon run --name` starts it again.",
        .groups = { { options, &grace } },
        .max_operands = 1,
    };
    AUTO_STRLIST struct strlist operands = { 0 };
    AUTO(state_close) struct state state = STATE_INIT;
    AUTO(box_close) struct box box = BOX_INIT;
    struct error err;
    uint64_t grace_ms;
    if (options_parse(&usage, argv, &operands, &err) < 0)
        return say_error(&err, EXIT_USAGE);
    if (parse_duration(grace, &grace_ms) < 0 || grace_ms > GRACE_MAX_MS) {
        say("--time takes a duration of up to a day, such as 30s, not '%s'", grace);
        return EXIT_USAGE;
    }
    if (state_open(&state, &err) < 0 || cli_find_box(&state, &operands, &box, &err) < 0 ||
        control_stop(&box, (unsigned)grace_ms, &err) < 0)
        return say_error(&err, EXIT_REFUSED);
    return 0;
}
