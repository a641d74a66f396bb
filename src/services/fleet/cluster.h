/* The interface to the scheduler (the "engine") that places a fleet's tasks on nodes. nomad_*.c
 * implement it. Kubernetes could too, with an indexed Job, a DaemonSet, `exec` and Leases. */
#pragma once

#include "lib/base/error.h"
#include "services/fleet/channel.h"

#define FLEET_PROGRAM "cordon-fleet"
#define NODE_ID_MAX 40
#define KEEPER SIZE_MAX
/* In the environment of whatever runs for a batch: its submitter's public key. */
#define SUBMITTER_VARIABLE "CORDON_FLEET_SUBMITTER"

#define TASK_ONCE "once"
#define TASK_AGAIN "again"

/* Each task runs `PROGRAM task BATCH NODE FIRST OFFSET once|again`; its number is FIRST + OFFSET.
 * Every node also runs an idle "keeper", `PROGRAM keep`, so that the node can be reached between
 * tasks. */
struct cluster_job {
    const char *batch;
    const char *program;
    const char *submitter;
    size_t count;
    size_t once; /* the tasks below this number must never be started again */
    uint64_t megahertz;
    uint64_t mebibytes;
};

/* If a task has several placements, the one with the highest stage decides its state. */
enum stage {
    STAGE_LOST, /* the engine cannot reach its node */
    STAGE_NEVER_RAN,
    STAGE_ENDED,
    STAGE_STARTING,
    STAGE_RUNNING,
};

struct placement {
    size_t task; /* or KEEPER */
    enum stage stage;
    bool will_be_replaced; /* the engine will place the task again */
    bool is_superseded;    /* another placement has the task's claim, or will take it */
    char handle[NODE_ID_MAX + 1];
    char node[NODE_ID_MAX + 1]; /* letters, digits and dashes */
    char node_name[64];
    char note[256]; /* the engine's latest message about the placement */
};

struct placements {
    struct placement *items;
    size_t count;
    bool is_known; /* the engine still has the job; it forgets old jobs */
    bool is_stopped;
};

struct cluster;

/* Reads the settings from the environment. No connection is made yet. */
int cluster_open(struct cluster **cluster, struct error *err);
void cluster_close(struct cluster **cluster);

/* Submits all the tasks or none. After -EINPROGRESS it is unknown which of the two happened. */
int cluster_submit(struct cluster *cluster, const struct cluster_job *job, struct error *err);
int cluster_list(struct cluster *cluster, const struct cluster_job *job, struct placements *list,
                 struct error *err);
void placements_free(struct placements *list);
/* Runs `PROGRAM serve BATCH NODE` beside a placement that is running, and gives its streams. */
int cluster_connect(struct cluster *cluster, const struct cluster_job *job,
                    const struct placement *beside, struct transport **transport,
                    struct error *err);
/* A task below `once` starts only in the placement that holds its claim. The first placement to ask
 * gets the claim, and keeps it. -EEXIST if another placement holds it. */
int cluster_claim(struct cluster *cluster, const char *batch, size_t task, const char *handle,
                  struct error *err);
/* Claims TASK for the calling placement. Retries for a while if the engine cannot be reached. */
int cluster_claim_own(const char *batch, size_t task, struct error *err);
int cluster_drop_claims(struct cluster *cluster, const struct cluster_job *job, struct error *err);
/* Running tasks get SIGTERM, and queued tasks never start. */
int cluster_stop_tasks(struct cluster *cluster, const struct cluster_job *job, struct error *err);
int cluster_stop_keepers(struct cluster *cluster, const struct cluster_job *job, struct error *err);
