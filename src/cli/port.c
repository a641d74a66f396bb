#include "cli/call.h"
#include "cli/verbs.h"

static int refuse(struct call *call, struct error *err)
{
    return fail(err, -ENOSYS, "this command is not built yet");
}

int verb_port(char **argv)
{
    const struct usage usage = { "cordon port", "Not built yet." };
    return call_perform(&(struct call){ refuse }, &usage, argv);
}
