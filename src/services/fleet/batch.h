/* The submitter's record of one task file: fleet/ID in the state folder. */
#pragma once

#include "host/state/box.h"
#include "services/fleet/cluster.h"

#define BATCH_FORMAT 1

enum task_state {
    TASK_QUEUED,
    TASK_RUNNING,
    TASK_FINISHED, /* on its node; the result has not been fetched yet */
    TASK_DONE,
    TASK_FAILED, /* the task has no result */
    TASK_CANCELLED,
    TASK_UNKNOWN,
    TASK_STATES,
};

struct task {
    const char *name;
    enum task_state state;
    int exit_code;
    bool is_settled; /* the state is final, and saved on disk */
    bool is_refused; /* importing its result failed; the next `collect` tries again */
    char node_name[64];
    char note[512];
    const struct placement *placement; /* in the batch's list, or NULL */
};

struct batch {
    const struct state *state;
    struct box folder; /* a batch has an id, a folder, a lock and a socket, just as a box has */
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
/* Makes and locks the folder of a new batch. batch_open ignores it until batch_save. */
int batch_create(const struct state *state, struct batch *batch, struct error *err);
/* Takes RECORD: {"workspace","program","policy","tasks"}. */
int batch_save(struct batch *batch, json_t *record, struct error *err);
void batch_destroy(struct batch *batch);
/* WORD is a batch's id. NULL chooses a batch, preferring first those of this workspace, then those
 * that are still open, then the newest. */
int batch_open(const struct state *state, const char *word, struct batch *batch, struct error *err);

/* Reads the saved states of the settled tasks. */
int batch_load_outcomes(struct batch *batch, struct error *err);
/* Asks the cluster, and updates the state of each unsettled task. */
int batch_refresh(struct batch *batch, struct error *err);
void task_note(struct task *task, enum task_state state, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
int task_settle(const struct batch *batch, struct task *task, struct error *err);
/* Sets the state of every unsettled task to TASK_UNKNOWN. */
void batch_mark_unknown(struct batch *batch, const char *why);

bool batch_is_settled(const struct batch *batch);
/* "3 running, 97 done" */
void batch_count(const struct batch *batch, struct buf *out);
/* "done, exit 1" or "failed: WHY", safe on a terminal. */
void task_show(const struct task *task, struct buf *out);
json_t *batch_describe(const struct batch *batch);
