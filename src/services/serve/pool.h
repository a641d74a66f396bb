/* Fresh gVisor boxes with an empty workspace, started ahead of time. Each goes to one client. */
#pragma once

#include "services/serve/boxes.h"

#define POOL_MAX 32

/* Starts a thread that keeps SIZE boxes ready. They are marked with PORT, this server's port. */
int pool_start(const struct serve_config *config, size_t size, uint16_t port, struct error *err);
/* Removes the boxes that nobody took. */
void pool_stop(void);
size_t pool_count(void);

/* Like served_create, but takes a spare box if there is one that fits SPEC. */
int pool_get_box(const struct serve_config *config, const struct box_spec *spec,
                 struct served *served, struct error *err);
