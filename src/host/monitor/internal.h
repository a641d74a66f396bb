/* The monitor's state, and the files that work on it.
 *
 *   main.c     takes over from `cordon run`: host/handoff/handoff.h
 *   boot.c     sets the box up, judges init's self-check, and starts the main command
 *   egress*.c  the gate, the broker, and each network request: egress.h
 *   client*.c  `exec`, `attach`, `stop`, `approve` and the other verbs: client.h
 *   monitor.c  runs the event loop, and ends the box
 *
 * The other files are named below, above their functions. */
#pragma once

#include "host/control/console.h"
#include "host/handoff/handoff.h"
#include "host/monitor/egress.h"
#include "lib/link/control.h"
#include "lib/wire/link.h"

#include <limits.h>
#include <sys/queue.h>

/* Bits, for the table of what init may send. */
enum monitor_phase {
    PHASE_BOOTING = 1,    /* waiting for the gate's certificate */
    PHASE_SETTING_UP = 2, /* waiting for init's self-check */
    PHASE_RUNNING = 4,
    PHASE_OVER = 8, /* the box is gone; the loop runs only to let streams close */
};

/* Whoever waits for a job to start and end. WHY is NULL if the code is the command's own. */
struct job_watcher {
    void (*on_started)(void *owner); /* may be NULL */
    void (*on_ended)(void *owner, int exit_code, const char *why);
    void *owner;
};

struct job {
    uint32_t id; /* 0 for a free slot */
    struct job_watcher watcher;
};

/* What init last said of the files that the host cannot see, in bytes. */
struct disk_report {
    uint64_t in_memory;
    uint64_t own_disk_growth;
};

struct ports {
    struct publication *published; /* a list, newest first */
    struct addrinfo **services;    /* in the order of the policy's */
    size_t service_count;
};

struct pause {
    unsigned holders; /* 0 while the box is not paused */
    struct paused_process *paused;
    size_t count;
};

struct monitor {
    struct monitor_context context; /* must stay first: callbacks cast it back to the monitor */
    struct handoff *run;
    unsigned phase;
    struct link *link;
    struct job jobs[JOBS_MAX];
    uint32_t last_job;

    struct egress *egress;
    struct approvals *approvals;
    struct viewers *viewers;
    struct acceptor *control_socket;
    LIST_HEAD(client_list, client) clients;
    struct watchdog *watchdog;
    struct disk_report disk_report;
    struct ports ports;
    struct pause pause;
    struct mirror *mirror;
    struct console console;
    bool has_console;
    struct viewer *own_viewer; /* the console's entry among the viewers */
    struct event *detach;
    struct stream *diagnostics;

    bool has_started;
    bool command_ended;
    bool is_init_gone;
    bool is_ending; /* only the box's last changes are still awaited */
    /* The first reason to end decides the exit code. */
    int exit_code;
    struct error why; /* its text is empty if the code is the command's own */
    struct event *deadline;
    uint64_t deadline_due; /* 0 while there is none */
};

#define NO_DEADLINE UINT_MAX
/* Time for the command's last output to arrive after it is killed. */
#define LAST_OUTPUT_MS 500
#define OUTPUT_WAS_CUT "the box stopped before all of the output was read"

/* Gives the exit code for `cordon run`, having said why if it was not the command's own. */
int monitor_run(struct handoff *run, struct policy *policy);
/* Ends the box. The main command gets SIGNAL, if that is not 0, and GRACE_MS to end and deliver its
 * output. With NO_EXIT_CODE, the code is left to the command. WHY may be NULL. */
void monitor_end(struct monitor *monitor, int exit_code, const char *why, int signal,
                 unsigned grace_ms);
/* Ends the box if the main command has ended and its output has been delivered. */
void monitor_end_if_delivered(void *monitor);
/* Stops the box, and gives false, if the event cannot be recorded. Takes FIELDS. */
bool monitor_record(struct monitor *monitor, const char *event, enum audit_source source,
                    json_t *fields);

/* boot.c: from nothing to the main command. */
int boot_begin(struct monitor *monitor, struct error *err);
void boot_policy_changed(struct monitor_context *context);
/* What init may send. The owner is the monitor, and the state its phase. */
extern const struct link_handler from_init[];

/* report.c: what the monitor tells `cordon run` and its user. */
/* The command has started. */
void report_start(struct monitor *monitor);
/* Says why the box ended, if the exit code is not the command's own. */
void report_failure(struct monitor *monitor);
/* Has cordon-summary count a stopped box's changes, or discard it. */
void report_summary(const struct monitor *monitor);

/* foreground.c: gives the main command this process's streams, until the user detaches. */
int foreground_start(struct monitor *monitor, struct error *err);

/* signals.c: the signals that a person or a program sends to `cordon run`. */
int signals_watch(struct monitor *monitor, struct error *err);
void signals_unwatch(void);

/* trust_files.c: appends the list of files with which a box trusts CA. */
int trust_files_put(const struct handoff *run, const void *ca, size_t ca_len, struct buf *out);

/* jobs.c. job_start gives the job's number, and its three streams. */
int job_start(struct monitor *monitor, const struct job_request *request,
              const struct job_watcher *watcher, struct stream *stdio[3], struct error *err);
void job_signal(struct monitor *monitor, uint32_t id, int number);
void job_resize(struct monitor *monitor, uint32_t id, const struct winsize *size);
/* Nobody waits for the job any more. */
void job_forget(struct monitor *monitor, uint32_t id);
int jobs_on_started(void *monitor, struct reader *fields);
int jobs_on_not_started(void *monitor, struct reader *fields);
int jobs_on_exited(void *monitor, struct reader *fields);

/* ports.c: published ports, and network.services. */
int ports_open(struct monitor *monitor, struct error *err);
int ports_start(struct monitor *monitor, struct error *err);
/* The control socket's "publish". REQUEST and *REPLY are {"host_port","box_port"}. A host port of 0
 * stands for any: one that leads to that port already, or else a free one. */
int ports_publish(struct monitor *monitor, const json_t *request, json_t **reply,
                  struct error *err);
void ports_close(struct monitor *monitor);
int ports_on_service(void *monitor, struct stream **stream, struct reader *fields);

/* watchdog.c: the limits on time, memory and disk. */
int watchdog_start(struct monitor *monitor, struct error *err);
/* For a box whose processes have ended. It checks once more, because a limit may have been passed
 * since the last check. */
void watchdog_stop(struct monitor *monitor);
int watchdog_on_disk_use(void *monitor, struct reader *fields);

/* mirror.c, which does nothing on a tier that shares the box's folders with the host. */
int mirror_start(struct monitor *monitor, struct error *err);
/* Asks for all changes so far; clients_on_mirrored follows. */
void mirror_ask(struct mirror *mirror);
/* Takes no more changes. MIRROR may be NULL. */
void mirror_abandon(struct mirror *mirror);
/* Kills the command, and runs the loop until its last changes have been written. */
void mirror_finish(struct monitor *monitor);
void mirror_stop(struct monitor *monitor);

/* pause.c. Pauses nest. */
int pause_begin(struct monitor *monitor, struct error *err);
void pause_end(struct monitor *monitor);

/* clients.c: the control socket. */
int clients_start(struct monitor *monitor, struct error *err);
/* Goes on with the pauses that waited for the mirror. */
void clients_on_mirrored(struct monitor *monitor, bool has_caught_up);
/* True while the output of a command that `exec` started, and that has ended, is still being
 * delivered. */
bool clients_await_output(const struct monitor *monitor);
/* Takes no more clients, and notes whose output is about to be cut. */
void clients_close(struct monitor *monitor);
/* Tells those who wait how the box ended, and closes every connection. */
void clients_free(struct monitor *monitor);
