/* What the egress_*.c files share. */
#pragma once

#include "host/monitor/egress.h"
#include "host/state/token_usage.h"
#include "host/vault/vault.h"
#include "lib/link/egress.h"
#include "lib/wire/link.h"

#include <sys/queue.h>

enum worker_state {
    STARTING = 1,
    RUNNING = 2,
    ENDED = 4,
};

/* The link to the gate, the broker or the inspector. */
struct worker_process {
    struct egress *egress;
    const char *name;
    struct link *link;
    unsigned state;
};

/* A report of the broker's that has not been answered yet. */
struct egress_request {
    struct egress *egress;
    struct stream *stream;
    struct buf fields; /* what the report's strings point into */
    struct report report;
    struct traffic traffic;      /* for the approvals; it points into the report */
    struct kept_secret *awaited; /* while its secret is being fetched */
    LIST_ENTRY(egress_request) entry;
};

struct kept_secret {
    struct egress *egress;
    char *name;
    struct buf value;    /* locked */
    uint64_t generation; /* of the vault, when the value was fetched */
    int64_t stale_at;
    bool broker_has_it;
    pid_t fetcher;         /* the child that is fetching it, or 0 */
    int result;            /* the pipe from that child */
    struct event *fetched; /* fires when the pipe is readable */
    LIST_ENTRY(kept_secret) entry;
};

/* One host and port, for the summary. */
struct tally {
    char *place;
    uint64_t allowed, refused, failed;
    char *reason;     /* of the first refusal or failure */
    bool is_liftable; /* it counts only refusals that `cordon allow` lifts; others have their own */
};

struct budget {
    struct token_usage spent;                 /* by the requests that are over */
    TAILQ_HEAD(charge_queue, charge) charges; /* the others, oldest first */
    bool has_spent;                           /* in this run */
    bool has_counted;                         /* a provider has counted a request of this run */
    struct token_count excess; /* the most by which such a count has passed what was expected */
};

struct egress {
    struct egress_config config;
    struct worker_process gate, broker, inspector;
    pid_t broker_pid, inspector_pid;
    int exchanges;               /* the broker's end of its link to the gate, until it starts */
    struct event *first_traffic; /* fires when `exchanges` is readable */
    int secret_socket;
    LIST_HEAD(request_list, egress_request) requests;
    LIST_HEAD(secret_list, kept_secret) secrets;
    struct budget budget;
    struct tally *tallies;
    size_t tally_count;
    uint64_t untallied;
};

/* What the gate and the broker may send. The owner is their struct worker_process. */
extern const struct link_handler from_gate[], from_broker[];

int egress_request_start(void *broker, struct stream **stream, struct reader *fields);
/* Goes on with each request that awaited SECRET. FAILURE is NULL if it was fetched. */
void egress_requests_resume(struct egress *egress, const struct kept_secret *secret,
                            const struct error *failure);
void egress_requests_free(struct egress *egress);

/* Fetches every secret of the policy, and waits for that. */
int secrets_fetch_all(struct egress *egress, struct error *err);
/* Gives the broker the current value of the secret NAME. If the value must first be fetched, this
 * sets *AWAITED, and egress_requests_resume runs later. */
int secret_provide(struct egress *egress, const char *name, struct kept_secret **awaited,
                   struct error *err);
void secrets_free(struct egress *egress);

int budget_on_charge(void *broker, struct stream **stream, struct reader *fields);
/* Admits or refuses each waiting model request that the limits now decide. */
void budget_admit_waiting(struct egress *egress);
/* Ends the charges that are still open, each at its last figure. */
void budget_settle_all(struct egress *egress);
void budget_summarise(const struct egress *egress);

/* STEP is the one that was recorded. */
void tally_add(struct egress *egress, const struct report *report, enum report_step step,
               const char *reason, bool is_liftable);
void tallies_free(struct egress *egress);
