/* Unpacks what lib/wire/mirror_export.h wrote, or a box forged, within limits. */
#pragma once

#include "lib/base/error.h"
#include "lib/link/mirror.h"

/* What has arrived so far. All but `room` starts as 0. */
struct intake {
    uint64_t room;      /* bytes of disk that are left */
    uint64_t size;      /* of all the files, holes included */
    uint64_t entries;   /* files, links and folders */
    uint64_t special;   /* FIFOs and the like, which the box left out */
    uint64_t file_size; /* of the file that is arriving */
    uint64_t written;   /* where its data has got to */
};

/* Counts RECORD, and gives its owner the permissions that moving and reading it need. Gives -EFBIG,
 * -E2BIG or -ENOSPC at a limit, and -EBADMSG for data that goes back or past its file's end. */
int intake_admit(struct intake *intake, struct mirror_record *record);
/* Leaves ERR's text empty if IN ends early, because then only the sender knows why. */
int receive_tree(int in, int (*open_root)(uint64_t number), struct intake *intake,
                 struct error *err);
