/* A box that Cordon runs for its own work, in the middle of another command: to pull an image, for
 * example. It has its own monitor, gate, broker and audit log, and no grant applies to it. Its
 * workspace is an empty folder.
 *
 * The caller holds the box's claim throughout, so it can put files in the box's folder before the
 * start, and take the results afterwards. If the caller is killed, the box stops, and the next
 * command that lists the boxes removes it. */
#pragma once

#include "host/launch/launch.h"
#include "lib/base/child.h"

struct helper_box {
    /* Before helper_box_create, set `workspace`, and `image` and `emulates` if need be. */
    struct box box;
    struct child monitor; /* its output is the command's; follow it with child_poll */
    const struct state *state;
    const struct policy *policy;
    int report;
};

#define HELPER_BOX_INIT                    \
    {                                      \
        BOX_INIT, CHILD_INIT, .report = -1 \
    }

/* Stops the box if it runs, and removes it. Its audit log stays. */
void helper_box_close(struct helper_box *helper);
/* Makes the box, named PURPOSE-XXXXXXXX. STATE and POLICY must outlive it. */
int helper_box_create(const struct state *state, const struct policy *policy, const char *purpose,
                      struct helper_box *helper, struct error *err);
/* With CAPTURE_ERRORS in CAPTURE, standard error is kept for child_last_words. Otherwise it joins
 * the output. Either way it also has the monitor's messages, such as which hosts were refused. */
int helper_box_start(struct helper_box *helper, char *const *argv, unsigned capture,
                     struct error *err);
/* Call it once `monitor` has ended. Gives the command's exit code, and fails if the box could not
 * start or was stopped. The box can then be started again. */
int helper_box_result(struct helper_box *helper, struct error *err);
