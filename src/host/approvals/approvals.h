/* Requests that wait for a person: a box's requests to widen its policy, and traffic that must ask.
 *
 *   approvals_asker.c    takes a request from `cordon request` or `cordon mcp` in the box
 *   approvals_traffic.c  decides whether a network request passes, is refused or is held
 *   approvals.c          holds a request until it is answered or expires
 *   approvals_summary.c  writes the sentence that the person answers
 *   approvals_ops.c      takes the answer
 *   grant.c              applies an approval to the policy
 *   allow.c              grants a host that nobody asked for
 *   approvals_lasting.c  stores it, through grants_stored.c, and revokes it
 */
#pragma once

#include "host/approvals/monitor_context.h"
#include "lib/policy/decide.h"
#include "lib/wire/stream.h"

#include <sys/queue.h>

struct approvals;

/* The context's policy has the lasting grants merged in already. STORED_POLICY is the one without
 * them, and TRAFFIC lists those for traffic. */
int approvals_start(struct monitor_context *context, const json_t *stored_policy, json_t *traffic,
                    struct approvals **approvals, struct error *err);
/* What is still held is refused. All traffic must have been withdrawn. Sets *APPROVALS, which may
 * be NULL, to NULL. */
void approvals_stop(struct approvals **approvals);

/* A request or tunnel that the policy does not deny. Nothing is copied, so the owner keeps this
 * structure and its strings until on_answer runs, or until approvals_withdraw. */
struct traffic {
    struct question question; /* its target has no query */
    const char *secret;       /* that would be sent, or NULL */
    bool reads_source;
    bool acts;
    struct strlist push_refs; /* for a git push: what it would update */
    struct strlist tools;     /* those in the request that a person must approve */
    const char *preview;      /* the box's own bytes: the query, and the start of the body */
    size_t preview_len;
    void (*on_answer)(void *owner, bool approved, const char *why);
    void *owner;

    struct held *held; /* the request whose answer it waits for, or NULL */
    TAILQ_ENTRY(traffic) entry;
};

/* The monitor calls this before any such traffic is sent. on_answer runs once: during this call,
 * or, if the traffic is held, later from the loop. */
void approvals_decide(struct approvals *approvals, struct traffic *traffic);
/* If TRAFFIC is held, it stops waiting, and its on_answer will not run. */
void approvals_withdraw(struct traffic *traffic);

/* Takes a stream that leads to a `cordon request` or `cordon mcp` in the box. */
void approvals_serve(struct approvals *approvals, struct stream *stream);

/* The control socket's "pending", "approve", "reject", "allow" and "revoke". Each may set
 * *REPLY to an object. */
int approvals_op_pending(struct approvals *approvals, const json_t *request, json_t **reply,
                         struct error *err);
int approvals_op_approve(struct approvals *approvals, const json_t *request, json_t **reply,
                         struct error *err);
int approvals_op_reject(struct approvals *approvals, const json_t *request, json_t **reply,
                        struct error *err);
int approvals_op_allow(struct approvals *approvals, const json_t *request, json_t **reply,
                       struct error *err);
int approvals_op_revoke(struct approvals *approvals, const json_t *request, json_t **reply,
                        struct error *err);
