/* Checkpoints of a box's work. host/state/checkpoints.h has their stored form.
 *   checkpoint.c  has cordon-changes list and store what changed since the last one
 *   thinning.c    drops timed ones as they age, and frees their contents
 *   history.c     lists them, and compares two
 *   rewind.c      puts the box's files back to one, through pending.c */
#pragma once

#include "host/diff/review.h"
#include "host/state/checkpoints.h"

#define CHECKPOINT_LABEL_MAX 200
/* In place of a number: the box's files as they are now. */
#define CHECKPOINT_NOW UINT32_MAX

enum checkpoint_cause {
    CHECKPOINT_ASKED,
    CHECKPOINT_AUTOMATIC, /* these two are taken only if something has changed */
    CHECKPOINT_TIMED,
};

struct checkpoint_request {
    enum checkpoint_cause cause;
    const char *label;   /* or NULL */
    uint64_t disk_limit; /* the box's, or UINT64_MAX */
};

/* A box's checkpoints, and after them one of its files as they are now, which is not yet stored. */
struct draft {
    struct review review; /* has the new contents. Its `scan` has no changes */
    struct checkpoints all;
    struct checkpoint_request request;
    uint64_t used; /* of the disk limit, if there is one */
};

#define DRAFT_INIT  \
    {               \
        REVIEW_INIT \
    }

void draft_close(struct draft *draft);
/* Loads the stored checkpoints; draft_scan adds the new one. The caller holds the workspace lock
 * until the draft is kept or closed. */
int draft_begin(const struct state *state, const struct box *box,
                const struct checkpoint_request *request, struct draft *draft, struct error *err);
int draft_scan(struct draft *draft, struct error *err);
/* Stores the new checkpoint, or drops it if its cause asks for none. Gives the newest number. */
int draft_keep(struct draft *draft, struct error *err);
/* Those three steps under the workspace lock. UNHELD, unless NULL, receives "PATH: why" for
 * each file that the checkpoint could not hold. */
int checkpoint_take(const struct state *state, const struct box *box,
                    const struct checkpoint_request *request, struct strlist *unheld,
                    struct error *err);

/* The array that `cordon history --json` prints. */
int checkpoints_list(const struct box *box, json_t **rows, struct error *err);
/* These two give -EDOM, and name the checkpoints that exist, if there is no such one. */
int checkpoint_parse(const struct box *box, const char *text, uint32_t *number, struct error *err);
/* Gives the position of NUMBER in ALL. */
int checkpoint_find(const struct box *box, const struct checkpoints *all, uint32_t number,
                    struct error *err);
/* Makes DRAFT's review that of the changes from one checkpoint to another. */
int checkpoint_review(const struct state *state, const struct box *box, uint32_t from, uint32_t to,
                      struct draft *draft, struct error *err);

/* Rewinds a stopped box, and says which files it had to leave alone. Gives the number of the
 * checkpoint that it took first. */
int checkpoint_restore(const struct state *state, struct box *box, uint32_t number,
                       struct error *err);

/* For checkpoint.c. With IS_SHORT_OF_ROOM, the two oldest timed ones go whatever their age. */
int checkpoints_thin(int dir, struct checkpoints *all, bool is_short_of_room, struct error *err);
