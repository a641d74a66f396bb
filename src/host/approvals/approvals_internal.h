/* What the files of the approvals share. */
#pragma once

#include "host/approvals/approvals.h"
#include "host/approvals/grants.h"

#define HELD_MAX 32
#define ANSWERS_REMEMBERED 64

/* One request that waits for a person. What it asks for never changes. */
struct held {
    TAILQ_ENTRY(held) entry;
    struct approvals *approvals;
    char id[REQUEST_ID_LENGTH + 1];
    json_t *grant;
    char *action; /* for traffic: all that the summary and the preview show; else NULL */
    char *summary;
    char *preview; /* escaped; or NULL. It is never stored */
    char *why;     /* the box's own words, escaped; or NULL */
    struct audit_time since;
    uint64_t deadline; /* in monotonic milliseconds */
    struct event *expiry;
    TAILQ_HEAD(traffic_queue, traffic) waiting; /* oldest first */
};

struct answer {
    char id[REQUEST_ID_LENGTH + 1];
    bool approved;
    char text[REQUEST_TEXT_MAX]; /* for the box, so it tells nothing of the host's files or vault */
    struct placeholder placeholder;
};

struct approvals {
    struct monitor_context *context;
    struct box_approvals stored;
    json_t *once_tickets;    /* unused answers of --once to traffic: [grant, action] */
    json_t *traffic;         /* the lasting grants of traffic, which no rule can express */
    struct policy ungranted; /* the box's policy without any grant */
    size_t read_count;       /* how many of the policy's read paths this run was lent */
    TAILQ_HEAD(held_queue, held) held; /* oldest first */
    size_t held_count;
    bool flooded;
    LIST_HEAD(askers, asker) askers;
    size_t asker_count;
    struct answer answers[ANSWERS_REMEMBERED];
    size_t answer_count;
    struct event *policy_change;
};

/* approvals.c */

/* What approvals_hold needs to hold a request. */
struct hold_request {
    json_t *grant;
    const char *action;            /* or NULL */
    const struct traffic *traffic; /* or NULL */
    const char *preview;           /* escaped; or NULL */
    const char *why;               /* or NULL */
};

/* Holds a new request for WANTED, or finds an equal one that is held already. */
int approvals_hold(struct approvals *approvals, const struct hold_request *wanted,
                   struct held **held, struct error *err);
struct held *approvals_find(const struct approvals *approvals, const char *id);
const struct answer *approvals_find_answer(const struct approvals *approvals, const char *id);
/* Records OUTCOME as the decision on HELD. SCOPE and WHY may be NULL. */
int held_record(const struct held *held, const char *outcome, const char *scope, const char *why,
                struct error *err);
/* Tells whoever waits, and frees HELD. */
void held_settle(struct held *held, bool approved, const char *text);

/* approvals_lasting.c */

/* Stores HELD's grant for the box or the workspace. */
int held_store_grant(const struct held *held, enum grant_scope scope, struct error *err);

/* approvals_traffic.c */

/* Lets one network request pass, if it is exactly what HELD shows. That is the request
 * that waits or, if its client has given up, the next such request. */
int traffic_allow_once(const struct held *held, struct error *err);
/* After an approval, HELD's traffic is decided again. */
void traffic_settle(struct held *held, const struct answer *answer);
/* True if HELD is for traffic, all of which may now pass unasked. */
bool traffic_is_covered(const struct held *held);

/* approvals_asker.c */

void askers_settle(struct approvals *approvals, const struct answer *answer);
void askers_forget(struct approvals *approvals);

/* approvals_summary.c */

/* In printable ASCII, on one line. */
int summary_write(const struct monitor_context *context, const struct hold_request *wanted,
                  struct buf *out);

/* lookalike_hosts.c */

/* A different host, from POLICY or well known, that a person could mistake HOST for; or NULL. */
const char *host_mistakable_for(const struct policy *policy, const char *host);

/* approvals_notify.c */

void held_notify(const struct held *held);
