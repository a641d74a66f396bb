/* A box's stored syncs. Each records how the user's files differed from what the box had been given
 * until then. A rewind puts an earlier sync back in force, so the syncs form a tree, whose root, 0,
 * is the box's start. The origin names the one that is in force. */
#pragma once

#include "host/state/history.h"

struct sync_record {
    uint32_t parent;        /* always a lower number */
    struct changes changes; /* `after` versions, as in the base; mode 0 for what has gone */
};

/* The records that were needed so far, by number. */
struct syncs {
    int box_dir;
    struct sync_record *items;
    size_t count;
};

void syncs_free(struct syncs *syncs);
/* Stores CHANGES and ORIGIN as a sync that follows ORIGIN's, and gives ORIGIN its number. The
 * new sync is not yet in force. */
int sync_record_add(int box_dir, const struct changes *changes, struct origin *origin,
                    struct error *err);
/* Fills the empty list SUM with the changes of all syncs from the start to NUMBER. */
int syncs_sum(struct syncs *syncs, uint32_t number, struct changes *sum, struct error *err);
/* Drops from LIST each path that a sync changes on the way between the syncs ONE and OTHER. */
int syncs_drop_changed(struct syncs *syncs, uint32_t one, uint32_t other, struct changes *list,
                       struct error *err);
