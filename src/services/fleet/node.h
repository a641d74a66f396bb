/* What runs on a node. A node keeps a batch's snapshot and results in its own state folder, so that
 * they survive when the cluster's engine forgets the job. */
#pragma once

#include "host/state/box.h"
#include "services/fleet/cluster.h"

#define NODE_FOLDER "fleet-node"
#define RESULT_FILE "result.json"
#define CHANGES_TREE "changes.tree"
/* The file NUMBER.unclaimed says why that task could not be claimed. */
#define UNCLAIMED_SUFFIX ".unclaimed"
#define NODE_LOG "audit.jsonl"
/* A box on a node is named TASK.fleet-BATCH-NUMBER. */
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

/* ARGV[1] is the batch's id, and ARGV[2] the node's. */
int node_store_open(struct node_store *store, char **argv, struct error *err);
void node_store_close(struct node_store *store);

int verb_node_task(char **argv);
int verb_node_serve(char **argv);
