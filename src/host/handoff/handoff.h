/* What `cordon run` passes to cordon-monitor. It launches the box and then executes the monitor in
 * its own place, so the monitor inherits the pid, the children and the descriptors named here.
 * It also inherits an ignored SIGPIPE, and the blocked signals that it is to handle. */
#pragma once

#include "host/control/job.h"
#include "host/handoff/cgroup.h"

#define MONITOR_PROGRAM "cordon-monitor"

struct published_port {
    uint16_t host;
    uint16_t box;
};

/* A child process, and the monitor's end of the link to it. */
struct linked_process {
    pid_t pid; /* 0 if it was not started */
    int link;
};

struct handoff {
    struct state state;
    struct box box; /* claimed */
    bool is_new;
    bool removes_box;               /* --rm */
    bool in_background;             /* the command gets none of this process's streams */
    bool shares_kernel, is_machine; /* as in struct tier */
    time_t stop_at; /* a served box's deadline, or 0; the time limit holds as well */
    /* In the background: a pipe to the waiting `cordon run`, which is sent one struct error. Its
     * code is 0 if the command started. */
    int start_report;

    /* If its code is not 0, the launch failed, and the monitor only records that and clears up. */
    struct error failure;
    struct linked_process init, gate, mirror;
    int diagnostics; /* the output of the engine and of init */
    int exchanges;   /* the broker's end of its link to the gate */
    struct cgroup cgroup;

    /* The members above are passed as bytes, and those below field by field. */
    json_t *stored_policy; /* without any grant */
    json_t *policy;        /* with the grants that the box was launched under */
    json_t *traffic;       /* the grants of traffic, which no rule can express */
    json_t *start_record;  /* the fields of the audit log's "start" */
    json_t *ca;            /* for the broker: the certificates in each file of network.ca, as PEM */
    /* What the box trusts beside its gate, as blobs of DER: from network.ca, and the system's. */
    struct buf own_roots, system_roots;
    struct published_port *published;
    size_t published_count;
    struct strlist environment;
    struct job_request command;
};

#define HANDOFF_INIT                                                                 \
    {                                                                                \
        STATE_INIT, BOX_INIT, .start_report = -1, .init.link = -1, .gate.link = -1,  \
                              .mirror.link = -1, .diagnostics = -1, .exchanges = -1, \
                              .cgroup = CGROUP_INIT                                  \
    }

/* Frees the memory, and closes the descriptors. It ends no process. */
void handoff_free(struct handoff *handoff);
/* Executes cordon-monitor, and so returns only on failure. */
int handoff_send(struct handoff *handoff, struct error *err);
/* For the monitor, with its own arguments. The result lasts as long as the process. */
int handoff_receive(char **argv, struct handoff *handoff, struct error *err);

/* Starts cordon-NAME: the gate, the broker or the inspector. It will run as UID if root starts it.
 * It gets the link to the monitor as descriptor 3, and then OWN. */
int worker_spawn(const char *name, uid_t uid, const int *own, size_t own_count,
                 struct linked_process *worker, struct error *err);
