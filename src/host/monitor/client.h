/* One connection to the control socket. Whoever can reach that socket is the box's user. */
#pragma once

#include "host/monitor/internal.h"

struct client {
    struct monitor *monitor;
    int socket;
    struct event *readable;
    struct buf received;
    int fds[FDS_PER_MESSAGE]; /* that came with the request */

    uint32_t job;              /* that it started or watches, or 0 */
    struct delivery *delivery; /* while the output of the job that it started is on its way */
    struct viewer *viewer;
    bool is_viewer_cut;
    bool awaits_end;
    bool holds_pause;
    bool awaits_mirror; /* before its pause can begin */
    LIST_ENTRY(client) others;
};

/* Takes MESSAGE. */
void client_reply(struct client *client, json_t *message);
void client_report_exit(struct client *client, int exit_code, const char *why);

/* client_streams.c. Takes STDIO, and joins them to the descriptors that came with the request. */
int client_streams_join(struct client *client, struct stream *stdio[3]);
/* Notes or reports what has not reached the client, as the box stops. */
void client_streams_cut(struct client *client);
void client_streams_forget(struct client *client);

/* client_ops.c */
void client_handle(struct client *client, const json_t *request);
void client_on_mirrored(struct client *client, bool has_caught_up);
/* Undoes what lasts only as long as the connection. */
void client_release(struct client *client);
