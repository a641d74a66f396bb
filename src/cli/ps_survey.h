/* The columns of `ps` that take a walk of a box's files. A box decides how long that takes, so each
 * walk is made by a child process that gives up after a while. It pauses no box, and waits for no
 * lock. */
#pragma once

#include "host/state/box.h"

#define SURVEYS_AT_ONCE 4

/* Starts as { 0 }, but for the first two members. */
struct survey {
    const struct state *state;
    bool with_size;
    struct survey_child {
        pid_t pid; /* 0 for a free slot */
        int figures;
        json_t *row;
    } children[SURVEYS_AT_ONCE];
    size_t started;
};

/* Sets ROW's "changes", and "size" if that is wanted, by the time that survey_finish returns. What
 * cannot be found out is null. ROW is BOX's, and must last until then. */
int survey_add(struct survey *survey, const struct box *box, json_t *row, struct error *err);
void survey_finish(struct survey *survey);
