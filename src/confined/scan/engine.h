/* The settings of a Docker or Podman container, which Compose, `docker run` and `docker inspect`
 * spell in three ways. */
#pragma once

#include "confined/scan/workload.h"

enum spelling {
    AS_COMPOSE,
    AS_INSPECTED,
    AS_FLAG
};

/* Applies the settings of CONTAINER, which is a Compose service or an inspected container. */
void engine_apply(struct workload *workload, const struct node *container, enum spelling spelling);
/* Applies VALUES, one or a list, as `docker run FLAG VALUE` would. */
void engine_apply_flag(struct workload *workload, const char *flag, const struct node *values);
/* Applies a list of `docker run` arguments. */
void engine_apply_arguments(struct workload *workload, const struct node *arguments);

/* SOURCE:TARGET[:OPTIONS], or a map. Gives the name of a named volume, else NULL. (mounts.c) */
const char *engine_volume(struct workload *workload, const struct node *volume, bool *writable);
/* type=bind,source=...,target=..., or a map. */
void engine_mount(struct workload *workload, const struct node *mount);
