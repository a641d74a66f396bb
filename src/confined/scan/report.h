/* A finished scan, in the three forms of output. The other two are made from the first. */
#pragma once

#include "confined/scan/scan.h"
#include "lib/base/json.h"

/* {"score", "grade", "workloads", "findings"}, or NULL when memory runs out. */
json_t *report_build(struct scan *scan);
json_t *report_sarif(const json_t *report);
int report_print_text(const json_t *report, struct error *err);

static inline int report_number(const json_t *object, const char *key)
{
    return (int)json_int_at(object, key);
}
