/* Calls to Nomad's HTTP API, set up by the variables that Nomad's own command reads. */
#pragma once

#include "lib/base/json.h"
#include "services/fleet/cluster.h"

#include <curl/curl.h>

#define NOMAD_TIMEOUT_SECONDS 30
#define NOMAD_TASK "cordon"
/* In the environment of a task: the URL of its own client. */
#define AGENT_VARIABLE "CORDON_FLEET_AGENT"

struct cluster {
    char *address;
    char *scope;        /* the query that names the namespace and region */
    char *token_header; /* or NULL */
    const char *advice; /* added to the message when Nomad answers 403 */
    CURL *curl;
};

struct api_path {
    char text[96];
};

/* For use inside a task: calls the task's own Nomad client, with its workload identity. */
int nomad_open_in_task(struct cluster **cluster, struct error *err);

/* A new handle with the address and TLS settings, or NULL. FAULT has CURL_ERROR_SIZE bytes. */
CURL *nomad_handle(const struct cluster *cluster, char *fault);
int nomad_unreachable(const struct cluster *cluster, const char *why, struct error *err);
/* PATH follows /v1/. BODY and REPLY may be NULL. -ENOENT for status 404, -EEXIST for 409, and
 * -EINPROGRESS if the call failed but may still have taken effect. */
int nomad_call(struct cluster *cluster, const char *method, const char *path, const json_t *body,
               json_t **reply, struct error *err);
/* Sets `is_superseded` where a task has been placed, or will be placed, more than once. */
int nomad_mark_superseded(struct cluster *cluster, const struct cluster_job *job,
                          struct placements *list, struct error *err);
