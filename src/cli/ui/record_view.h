/* How an audit record is shown to a person, by `audit` and by `watch`. */
#pragma once

#include "lib/base/json.h"

/* Appends the event and what it says, escaped, with no newline. */
int record_view(const json_t *record, struct buf *out);

struct local_time {
    char date[16];
    char clock[16];
};

struct local_time record_local_time(const json_t *record);
