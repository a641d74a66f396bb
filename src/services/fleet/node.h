/* What runs on a node. It keeps a batch's snapshot and results in its own state folder, where they
 * outlast whatever the cluster's engine forgets. */
#pragma once

#include "host/state/box.h"
#include "lib/policy/policy.h"
#include "services/fleet/cluster.h"

#define NODE_FOLDER "fleet-node"
#define RESULT_FILE "result.json"
#define CHANGES_TREE "changes.tree"
/* After a task's number: the file that says why it could not be claimed. */
#define UNCLAIMED_SUFFIX ".unclaimed"
#define NODE_LOG "audit.jsonl"
/* A node's box is named TASK, then this with the batch, then the task's number. */
#define NODE_BOX_MARK ".fleet-%s-"

extern const char *const result_files[];

/* NODE_FOLDER/BATCH.NODE holds the seed, and a folder for each task that was started here. */
struct node_store {
    struct state state;
    const char *batch;
    char path[96];
    int dir;
};

#define NODE_STORE_INIT       \
    {                         \
        STATE_INIT, .dir = -1 \
    }

/* From a command line that goes on with BATCH and NODE. */
int node_store_open(struct node_store *store, char **argv, struct error *err);
void node_store_close(struct node_store *store);

/* The node's own policy.yaml, whose deny rules hold and which names its programs, then SENT. */
int node_policy(const struct state *state, const json_t *sent, struct policy *policy,
                struct error *err);

int verb_node_task(char **argv);
int verb_node_serve(char **argv);
