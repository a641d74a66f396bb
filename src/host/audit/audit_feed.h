/* The new records of every box's log, including boxes that come and go between two looks. */
#pragma once

#include "host/audit/audit_read.h"

struct feed {
    const struct state *state;
    json_t *offsets; /* how much of each log has been seen, by id */
    /* If not NULL, gives 1 for a log that is read, and 0 for one whose records count as seen. */
    int (*admits)(void *context, const char *id, struct error *err);
};

typedef int feed_reader(void *context, const char *box, json_t *record, struct error *err);

/* What is in the logs now counts as seen. */
int feed_open(const struct state *state, struct feed *feed, struct error *err);
void feed_close(struct feed *feed);
/* Passes on new records. Gives 1 if it left some, so that one busy box cannot hold up the rest. */
int feed_poll(struct feed *feed, feed_reader *on_record, void *context, struct error *err);
