/* The results of a scan as JSON, SARIF or text. SARIF and text are made from the JSON. */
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
