/* The DNS stub, for clients that ignore proxy variables. No query leaves the box. */
#pragma once

#include "box/init.h"

int names_start(struct init *init, struct error *err);
int names_on_ports(void *init, struct reader *fields);
