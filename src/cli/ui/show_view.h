/* The plain form of `cordon show`. */
#pragma once

#include "lib/base/json.h"

/* REPORT is what --json prints. */
int show_print(const json_t *report, struct error *err);
