/* Fresh gVisor boxes with an empty workspace, started ahead of time. Each goes to one client. */
#pragma once

#include "services/serve/boxes.h"

#define POOL_MAX 32

/* One thread keeps SIZE boxes ready. PORT, which this process listens on, marks them as its own. */
int pool_start(const struct offer *offer, size_t size, uint16_t port, struct error *err);
/* Removes the boxes that nobody took. */
void pool_stop(void);
size_t pool_count(void);

/* As served_create, but from the pool if it has a box that suits the order. */
int pool_provide(const struct offer *offer, const struct order *order, struct served *served,
                 struct error *err);
