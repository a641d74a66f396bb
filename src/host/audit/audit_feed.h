/* Polling all audit logs for new records, including the logs of new and removed boxes. */
#pragma once

#include "host/audit/audit_read.h"

struct feed {
    const struct state *state;
    json_t *offsets; /* how much of each log has been seen, by id */
    /* An optional filter: gives 1 to read a log, and 0 to skip its new records. */
    int (*wants_log)(void *context, const char *id, struct error *err);
};

typedef int feed_reader(void *context, const char *box, json_t *record, struct error *err);

/* The records that exist now are skipped. */
int feed_open(const struct state *state, struct feed *feed, struct error *err);
void feed_close(struct feed *feed);
/* Passes on a limited number of new records from each log, so that one busy box cannot delay the
 * others. Gives 1 if more are waiting. */
int feed_poll(struct feed *feed, feed_reader *on_record, void *context, struct error *err);
