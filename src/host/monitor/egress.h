/* The monitor's side of the gate and the broker: it starts them, hands the broker its policy and
 * secrets, and records each request before it may be sent. */
#pragma once

#include "host/approvals/approvals.h"

struct egress;

struct egress_config {
    struct monitor_context *context;
    struct approvals *approvals;
    /* The gate has confined itself. CA is its certificate, as DER, which the box is to trust. */
    void (*on_ready)(void *owner, const void *ca, size_t ca_len);
    void *owner;
};

/* Checks that each secret and CA file of the policy can be had, and starts the gate. *NETWORK_LINK
 * is the box's end; init leads on it. If the gate or the broker later dies or misbehaves, the box
 * is stopped through the context. They are waited for by pid, here. */
int egress_start(const struct egress_config *config, struct egress **egress, int *network_link,
                 struct error *err);
void egress_policy_changed(struct egress *egress);
/* Says, in a few lines, which hosts were reached, and what was refused with the flag that would
 * allow it. Silent if there was no traffic. */
void egress_summarise(const struct egress *egress);
/* Ends both processes. Sets *EGRESS, which may be NULL, to NULL. */
void egress_stop(struct egress **egress);
