/* The submitter's side of a running batch: it sends each node the seed, fetches results, and relays
 * requests and answers. It only adds to what is on disk, so it may safely be killed. */
#pragma once

#include "services/fleet/batch.h"

/* The caller holds the batch's lock. Returns once each task is settled or cannot be reached. With
 * GIVES_UP, the tasks that cannot be reached are settled too, as unknown. */
int batch_follow(struct batch *batch, bool gives_up, struct error *err);

/* The rest is shared by follow.c, result.c and remote_requests.c. */

struct remote {
    char id[NODE_ID_MAX + 1];
    char name[64];
    struct channel channel;
    uint64_t failing_since; /* or 0 */
    struct error fault;
    json_t *requests; /* as `cordon pending` lists them */
};

struct follower {
    struct batch *batch;
    struct remote *remotes;
    size_t remote_count;
    int listener;   /* the control socket */
    json_t *listed; /* the requests that were last published */
    bool has_more;  /* results wait to be fetched */
};

/* Makes a stopped box from RESULT and the files in FOLDER. Both are hostile. */
int result_import(const struct batch *batch, const struct remote *remote, const json_t *result,
                  int folder, struct task *task, struct error *err);

/* Keeps those of a node's requests that are well formed, and from tasks that run there. */
void remote_requests_keep(const struct batch *batch, struct remote *remote, const json_t *requests);
/* Publishes the requests, and passes on a person's answer if one comes within WAIT_MS. */
void remote_requests_serve(struct follower *follower, int wait_ms);
