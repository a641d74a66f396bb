/* The monitor's side of the gate, the broker and the inspector: it starts the last two, hands the
 * broker its policy and secrets, and records each request before it may be sent. */
#pragma once

#include "host/approvals/approvals.h"
#include "host/handoff/handoff.h"

struct egress;

struct egress_config {
    struct monitor_context *context;
    struct approvals *approvals;
    /* The gate has confined itself. CA is its certificate, as DER, which the box is to trust. */
    void (*on_ready)(void *owner, const void *ca, size_t ca_len);
    void *owner;
    json_t *ca; /* as in struct handoff */
};

/* Takes *GATE, the link to the gate, and *EXCHANGES. Checks that each secret of the
 * policy can be had. If one of the three later dies or misbehaves, the box is stopped through
 * the context. */
int egress_start(const struct egress_config *config, int *gate, int *exchanges,
                 struct egress **egress, struct error *err);
void egress_policy_changed(struct egress *egress);
/* Says, in a few lines, which hosts were reached, how many tokens were used, and what was refused
 * with the `cordon allow` that lifts it, if the box stays. For a box that has ended. Silent if
 * there was no traffic. */
void egress_summarise(struct egress *egress, bool box_stays);
/* Ends the broker. Sets *EGRESS, which may be NULL, to NULL. */
void egress_stop(struct egress **egress);
