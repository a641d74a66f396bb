/* The submitter's record of one task file: fleet/ID in the state folder. */
#pragma once

#include "host/state/box.h"
#include "services/fleet/cluster.h"

#define BATCH_FORMAT 1

enum task_state {
    TASK_QUEUED,
    TASK_RUNNING,
    TASK_FINISHED, /* on its node; the result is not home yet */
    TASK_DONE,
    TASK_FAILED, /* it has no result */
    TASK_CANCELLED,
    TASK_UNKNOWN,
    TASK_STATES,
};

struct task {
    const char *name;
    enum task_state state;
    int exit_code;
    bool is_settled; /* for good: it is on disk, and nothing will change it */
    bool is_refused; /* its result could not be taken in; the next `collect` tries again */
    char node_name[64];
    char note[512];
    const struct placement *placement; /* in the batch's list, or NULL */
};

struct batch {
    const struct state *state;
    struct box folder; /* its id, folder, lock and control socket, which are a box's in form */
    json_t *record;
    struct task *tasks;
    struct channel_keys keys;
    struct cluster *cluster;
    struct cluster_job job;
    struct placements placements;
};

#define BATCH_INIT         \
    {                      \
        .folder = BOX_INIT \
    }

void batch_close(struct batch *batch);
/* Makes the claimed folder of a new batch, which is passed over until batch_save. */
int batch_create(const struct state *state, struct batch *batch, struct error *err);
/* Takes RECORD: {"workspace","program","policy","tasks"}. */
int batch_save(struct batch *batch, json_t *record, struct error *err);
void batch_destroy(struct batch *batch);
/* WORD is an id. With NULL: of this workspace's batches, if it has any, the newest that is still
 * open, else the newest. */
int batch_open(const struct state *state, const char *word, struct batch *batch, struct error *err);

/* Reads what has been settled. */
int batch_load_outcomes(struct batch *batch, struct error *err);
/* Asks the cluster, and gives each unsettled task the state that follows from its answer. */
int batch_refresh(struct batch *batch, struct error *err);
void task_note(struct task *task, enum task_state state, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
int task_settle(const struct batch *batch, struct task *task, struct error *err);
/* Calls every unsettled task unknown. */
void batch_mark_unknown(struct batch *batch, const char *why);

bool batch_is_settled(const struct batch *batch);
/* "3 running, 97 done" */
void batch_count(const struct batch *batch, struct buf *out);
/* "done, exit 1" or "failed: WHY", safe on a terminal. */
void task_show(const struct task *task, struct buf *out);
json_t *batch_describe(const struct batch *batch);
