/* Held requests, as a person's tools see them: listed across all boxes, and answered by id. */
#pragma once

#include "host/state/box.h"
#include "lib/base/json.h"

/* The process that collects a fleet's batch acts as the monitor of the batch's boxes. It has
 * claimed the batch's folder, lists their requests in a file there, and takes answers on a control
 * socket. */
#define BATCHES_FOLDER "fleet"
#define BATCH_REQUESTS "requests.json"

/* Visits each batch, as a box that has only an id, a name and a folder. */
int batch_each(const struct state *state, box_visitor *visit, void *context, struct error *err);

/* An array of {"id","box","kind","summary","why",...}, oldest first. The names of running boxes
 * that did not reply in time, as a suspended one cannot, go to SILENT, which may be NULL. */
int requests_list(const struct state *state, json_t **requests, struct strlist *silent,
                  struct error *err);
/* Tells the user whose requests are missing from a list. */
void requests_say_silent(const struct strlist *silent);

/* SCOPE is "once", "box" or "always". *ANSWERED is the request as it was listed, with "answer".
 * -ENOENT if nothing is held under ID, and -EINVAL if SCOPE does not suit it. */
int request_approve(const struct state *state, const char *id, const char *scope, json_t **answered,
                    struct error *err);
/* WHY, which may be NULL, is passed to the box. */
int request_reject(const struct state *state, const char *id, const char *why, json_t **answered,
                   struct error *err);
