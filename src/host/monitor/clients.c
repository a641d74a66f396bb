/* The control socket's connections and their framing. */
#include "host/monitor/client.h"
#include "lib/base/options.h"
#include "lib/wire/sockets.h"

#define RECEIVE_CHUNK (64 * KIB)

void client_reply(struct client *client, json_t *message)
{
    if (control_send(client->socket, message, NULL, 0, NULL) < 0)
        shutdown(client->socket, SHUT_RDWR);
    json_decref(message);
}

void client_report_exit(struct client *client, int exit_code, const char *why)
{
    client_reply(client, json_pack("{s:i, s:o}", "exit_code", exit_code, "why", json_lossy(why)));
}

static void client_free(struct client *client)
{
    LIST_REMOVE(client, others);
    client_release(client);
    free_event(&client->readable);
    for (size_t i = 0; i < COUNT(client->fds); i++)
        close_fd(&client->fds[i]);
    close_fd(&client->socket);
    buf_free(&client->received);
    free(client);
}

static int receive(struct client *client)
{
    int fds[FDS_PER_MESSAGE];
    size_t fd_count = 0;
    char *room = buf_reserve(&client->received, RECEIVE_CHUNK);
    ssize_t got = room ? fd_receive_with(client->socket, room, RECEIVE_CHUNK, fds, &fd_count) : 0;
    for (size_t i = 0; i < fd_count; i++) {
        close_fd(&client->fds[i]);
        client->fds[i] = fds[i];
    }
    if (got <= 0)
        return -EPIPE;
    buf_commit(&client->received, (size_t)got);
    return 0;
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    struct client *client = context;
    if (receive(client) < 0) {
        client_free(client);
        return;
    }
    for (;;) {
        struct reader reader = reader_of(client->received.data, client->received.len);
        size_t len;
        const char *text = reader_blob(&reader, &len);
        if (reader.failed)
            return;
        AUTO_JSON *request = json_loadb(text, len, 0, NULL);
        buf_consume(&client->received, client->received.len - reader.left);
        client_handle(client, request);
    }
}

static void on_connection(void *context, int fd)
{
    /* Replies are written whole, so this limits how long a stopped client delays the monitor. */
    static const struct timeval timeout = { .tv_sec = 2 };
    struct monitor *monitor = context;
    struct client *client = malloc(sizeof *client);
    if (!client) {
        close(fd);
        return;
    }
    *client = (struct client){ monitor, fd, .fds = { -1, -1, -1, -1 } };
    LIST_INSERT_HEAD(&monitor->clients, client, others);
    client->readable =
        event_new(monitor->context.loop, fd, EV_READ | EV_PERSIST, on_readable, client);
    if (!client->readable || event_add(client->readable, NULL) < 0 || fcntl(fd, F_SETFL, 0) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) < 0)
        client_free(client);
}

int clients_start(struct monitor *monitor, struct error *err)
{
    int listening = control_listen(monitor->context.box, err);
    TRY(listening);
    monitor->control_socket =
        acceptor_new(monitor->context.loop, listening, on_connection, monitor);
    return monitor->control_socket ? 0 : fail_memory(err);
}

void clients_on_mirrored(struct monitor *monitor, bool has_caught_up)
{
    struct client *client;
    LIST_FOREACH(client, &monitor->clients, others)
        if (client->awaits_mirror)
            client_on_mirrored(client, has_caught_up);
}

bool clients_await_output(const struct monitor *monitor)
{
    const struct client *client;
    LIST_FOREACH(client, &monitor->clients, others)
        if (client->delivery && !client->job)
            return true;
    return false;
}

void clients_close(struct monitor *monitor)
{
    acceptor_free(&monitor->control_socket);
    struct client *client = NULL;
    LIST_FOREACH(client, &monitor->clients, others) {
        event_del(client->readable);
        client_streams_cut(client);
    }
}

void clients_free(struct monitor *monitor)
{
    for (struct client *client = LIST_FIRST(&monitor->clients), *next; client; client = next) {
        next = LIST_NEXT(client, others);
        if (client->is_viewer_cut && monitor->exit_code == 0)
            client_report_exit(client, EXIT_CORDON_FAILED, OUTPUT_WAS_CUT);
        /* There is a reason when Cordon ended the box, as at a limit. */
        else if (client->awaits_end || (client->job && monitor->why.text[0]))
            client_report_exit(client, monitor->exit_code, monitor->why.text);
        else if (client->job)
            client_report_exit(client, EXIT_KILLED, "the box stopped before the command ended");
        client_free(client);
    }
}
