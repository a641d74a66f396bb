/* How a client talks to a running box's monitor, over the socket in the box's folder. Each message
 * is a JSON object behind its length. A request has "op"; a reply that has "error" is a failure. */
#pragma once

#include "host/state/box.h"
#include "lib/base/fd.h"
#include "lib/base/json.h"

#include <sys/un.h>

#define CONTROL_MESSAGE_MAX (8 * MIB)

/* For the monitor, which has claimed the box. */
int control_listen(const struct box *box, struct error *err);
/* Does not wait: -ENOENT or -ECONNREFUSED if no monitor listens now. */
int control_try_connect(const struct box *box);

int control_send(int socket, const json_t *message, const int *fds, size_t fd_count,
                 struct error *err);
/* -EPIPE if the monitor has gone. A reply's "error" becomes ERR. */
int control_receive(int socket, json_t **message, struct error *err);
/* Connects, sends REQUEST, which it takes, and gives the connection. Waits for a monitor that is
 * still starting. -ESRCH if the box is not running. */
int control_open(const struct box *box, json_t *request, const int *fds, size_t fd_count,
                 struct error *err);
/* One request, which it takes, and its reply, on a connection of their own. REPLY may be NULL. */
int control_call(const struct box *box, json_t *request, json_t **reply, struct error *err);

/* A hostile box can stop a job of Cordon's, and must not hold the user's command for ever. After
 * this, a read or write of SOCKET gives -EAGAIN once it has waited SILENCE_SECONDS. */
#define SILENCE_SECONDS 60
void control_limit_silence(int socket);

/* Pauses every process of the box until the descriptor that this gives is closed. */
int control_pause(const struct box *box, struct error *err);
/* Stops the box if it is running, and waits until it has. It gets GRACE_MS to end by itself. */
int control_stop(const struct box *box, unsigned grace_ms, struct error *err);
/* Has the monitor stop the box at that time, in place of any that was set before. */
int control_stop_at(const struct box *box, time_t when, struct error *err);
void control_await_stop(const struct box *box);

struct sockaddr_un control_address(const struct box *box);
