/* What `ps` and `show` both say about a box. */
#pragma once

#include "host/state/box.h"
#include "lib/base/units.h"

/* box_describe, with "finished" and "ports". It asks no monitor. */
json_t *box_row(const struct box *box);
/* "running", "stopped" or "stopped (CODE)". */
struct unit_text row_state(const json_t *row);
/* Appends "HOSTPORT:BOXPORT,...". */
void row_ports(const json_t *row, struct buf *out);
/* The time since THEN, in its largest unit: "40s", "3h". */
struct unit_text format_age(time_t then);
