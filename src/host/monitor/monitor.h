/* One run of one box, from its start to its exit code. */
#pragma once

#include "host/agents/agent.h"
#include "host/control/job.h"
#include "host/tiers/tier.h"

struct published_port {
    uint16_t host;
    uint16_t box;
};

struct run {
    const struct state *state;
    struct box *box; /* claimed */
    struct policy *policy;
    const struct tier *tier;
    struct engine engine;
    struct job_request command;
    struct lent_programs programs;
    struct strlist hidden; /* from a new box's copy, as the user is told */
    struct published_port *published;
    size_t published_count;
    time_t stop_at; /* a served box's deadline, or 0; the time limit holds as well */
    /* In the background, the command gets none of this process's streams. */
    bool in_background;
    void (*on_started)(void *owner);
    /* The box has stopped, and its exit code is on record. This lets go of the box, so that whoever
     * waits for it, and is told next, finds it stopped. */
    void (*on_stopped)(void *owner, bool had_started);
    void *owner;
};

/* Gives the exit code for `cordon run`, having said why if it was not the command's own. */
int monitor_run(struct run *run);
