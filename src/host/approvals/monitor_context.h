/* The part of the monitor's state that the approvals and the egress code may use. */
#pragma once

#include "host/audit/audit.h"
#include "lib/policy/policy.h"

#include <event2/event.h>

struct monitor_context {
    struct event_base *loop;
    const struct state *state;
    struct box *box;
    struct policy *policy; /* a grant changes it in place, and then calls policy_changed */
    struct audit *audit;

    /* Stops the box; `cordon run` says WHY and exits 125. It only schedules the stop, so it may be
     * called from anywhere. */
    void (*stop_for)(struct monitor_context *context, const struct error *why);
    /* Passes a changed policy on to the broker, init and the limits. */
    void (*policy_changed)(struct monitor_context *context);
    json_t *revoked; /* during that call, the grant whose traffic must end now; or NULL */
};
