#include "host/monitor/summary.h"

#include <stdio.h>

int summary_start(const struct handoff *run, char *action, uint64_t disk_limit, int claim,
                  struct child *child, struct error *err)
{
    /* Of two variables with one name, the first counts. */
    AUTO_STRLIST struct strlist environment = { 0 };
    strlist_addf(&environment, "CORDON_HOME=%s", run->state.path);
    if (strlist_add_all(&environment, environ) < 0)
        return fail_memory(err);
    char limit[24];
    snprintf(limit, sizeof limit, "%ju", (uintmax_t)disk_limit);
    /* While the box runs, its command has the terminal. */
    const int fds[] = { -1, -1, claim < 0 ? -1 : STDERR_FILENO, claim };
    char *const argv[] = { "cordon-summary", action, (char *)run->box.id, limit, NULL };
    const struct spawn how = {
        NULL, argv, environment.items, fds, COUNT(fds), .own_session = true
    };
    return child_start(&how, CAPTURE_OUTPUT, child, err);
}
