/* All that a fleet asks of the engine that places its tasks. The nomad_ files fill it; Kubernetes
 * could, with an indexed Job, a DaemonSet, `exec` and Leases. */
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
 * On every node a keeper, `PROGRAM keep`, does nothing, so that the node can be reached between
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

/* In rising order of what it says about a task that has several. */
enum stage {
    STAGE_LOST, /* its node is out of touch */
    STAGE_NEVER_RAN,
    STAGE_ENDED,
    STAGE_STARTING,
    STAGE_RUNNING,
};

struct placement {
    size_t task; /* or KEEPER */
    enum stage stage;
    bool will_be_replaced; /* the engine will place the task again */
    bool is_superseded;    /* another has the task's claim, or is on its way to take it */
    char handle[NODE_ID_MAX + 1];
    char node[NODE_ID_MAX + 1]; /* letters, digits and dashes */
    char node_name[64];
    char note[256]; /* the engine's last word on it */
};

struct placements {
    struct placement *items;
    size_t count;
    bool is_known; /* the engine has the job: it forgets old ones */
    bool is_stopped;
};

struct cluster;

/* From the environment. Nothing is dialled yet. */
int cluster_open(struct cluster **cluster, struct error *err);
void cluster_close(struct cluster **cluster);

/* All the tasks or none. After -EINPROGRESS it is not known which. */
int cluster_submit(struct cluster *cluster, const struct cluster_job *job, struct error *err);
int cluster_list(struct cluster *cluster, const struct cluster_job *job, struct placements *list,
                 struct error *err);
void placements_free(struct placements *list);
/* Runs `PROGRAM serve BATCH NODE` beside a placement that is running, and gives its streams. */
int cluster_connect(struct cluster *cluster, const struct cluster_job *job,
                    const struct placement *beside, struct transport **transport,
                    struct error *err);
/* A task below `once` starts only in the placement that holds its claim, which the first to ask
 * gets for good. -EEXIST if another holds it. */
int cluster_claim(struct cluster *cluster, const char *batch, size_t task, const char *handle,
                  struct error *err);
/* The same, by a placement for itself. It waits a while for an engine that is away. */
int cluster_claim_own(const char *batch, size_t task, struct error *err);
int cluster_drop_claims(struct cluster *cluster, const struct cluster_job *job, struct error *err);
/* Running tasks get SIGTERM, and no other starts. */
int cluster_stop_tasks(struct cluster *cluster, const struct cluster_job *job, struct error *err);
int cluster_stop_keepers(struct cluster *cluster, const struct cluster_job *job, struct error *err);
