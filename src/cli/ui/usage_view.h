/* The plain form of `cordon usage`. */
#pragma once

#include "host/state/token_usage.h"

/* REPORT is what --json prints. */
int usage_print(const json_t *report, struct error *err);
void usage_print_limits(const struct limits *limits, struct usage_total used);
