/* `cordon stop`: stopping a running box. */
#include "cli/call.h"
#include "cli/verbs.h"
#include "host/control/control.h"
#include "lib/base/units.h"

#define GRACE_MAX_MS (24 * 3600 * 1000U)

struct grace {
    const char *text;
    uint64_t milliseconds;
};

static const struct option_spec options[] = {
    { "time", OPTION_TEXT, 0, "DURATION", "how long it gets after SIGTERM; default 5s", 't' },
    { 0 },
};

static int read_grace(struct call *call, struct error *err)
{
    struct grace *grace = call->flags;
    if (parse_duration(grace->text, &grace->milliseconds) < 0 || grace->milliseconds > GRACE_MAX_MS)
        return fail(err, -EINVAL, "--time takes a duration of up to a day, such as 30s, not '%s'",
                    grace->text);
    return 0;
}

static int stop(struct call *call, struct error *err)
{
    const struct grace *grace = call->flags;
    return control_stop(&call->box, (unsigned)grace->milliseconds, err);
}

int verb_stop(char **argv)
{
    struct grace grace = { "5s" };
    struct call call = { stop, NEEDS_BOX, &grace, read_grace };
    const struct usage usage = {
        .synopsis = "cordon stop [BOX] [--time DURATION]",
        .summary = "Stop a box. Its files stay, and `cordon run --name` starts it again.",
        .groups = { { options, &grace.text } },
        .max_operands = 1,
    };
    return call_perform(&call, &usage, argv);
}
