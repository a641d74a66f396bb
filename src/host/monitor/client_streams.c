/* The streams of a command that a client started. Its exit code is reported at once, perhaps before
 * all of its output has arrived. If the output is then cut off, a second report follows before the
 * pipes are closed. */
#include "host/monitor/client.h"
#include "host/monitor/viewers.h"
#include "lib/base/options.h"
#include "lib/wire/relay.h"

/* The state of a command's output. It is a separate allocation, because the relays may outlive the
 * client. */
struct delivery {
    struct client *client;
    unsigned outputs_left;
};

static void report_cut(struct client *client)
{
    if (!client->job)
        client_report_exit(client, EXIT_CORDON_FAILED, OUTPUT_WAS_CUT);
}

void client_streams_forget(struct client *client)
{
    if (!client->delivery)
        return;
    take_ptr(&client->delivery)->client = NULL;
    monitor_end_if_delivered(client->monitor);
}

static void on_output_done(void *owner, bool was_cut)
{
    struct delivery *delivery = owner;
    if (delivery->client && was_cut)
        report_cut(delivery->client);
    if (--delivery->outputs_left > 0)
        return;
    if (delivery->client)
        client_streams_forget(delivery->client);
    free(delivery);
}

int client_streams_join(struct client *client, struct stream *stdio[3])
{
    struct event_base *loop = client->monitor->context.loop;
    struct delivery *delivery = malloc(sizeof *delivery);
    if (!delivery) {
        for (int fd = 0; fd < 3; fd++)
            stream_abort(&stdio[fd]);
        return -ENOMEM;
    }
    *delivery = (struct delivery){ client, .outputs_left = 2 };
    client->delivery = delivery;
    int result = relay_start(stdio[0], stream_from_fd(loop, take_fd(&client->fds[0]), STREAM_READS),
                             NULL, NULL);
    for (int fd = 1; fd < 3; fd++) {
        struct stream *pipe = stream_from_fd(loop, take_fd(&client->fds[fd]), STREAM_WRITES);
        if (relay_start(stdio[fd], pipe, on_output_done, delivery) < 0) {
            result = -ENOMEM;
            on_output_done(delivery, false);
        }
    }
    return result;
}

void client_streams_cut(struct client *client)
{
    client->is_viewer_cut = viewers_owe(client->monitor->viewers, client->viewer);
    if (client->delivery)
        report_cut(client);
    client_streams_forget(client);
}
