#include "unit.h"

#include "lib/base/fd.h"
#include "services/fleet/channel.h"

#include <pthread.h>

/* One end of a socket pair, which keeps a copy of the last thing that it sent. */
struct end {
    struct transport transport;
    int fd;
    bool holds_back;
    struct buf last;
    struct channel_keys keys;
    struct channel channel;
    int opened;
};

static int end_send(struct transport *transport, const void *bytes, size_t len, struct error *err)
{
    struct end *end = (struct end *)transport;
    buf_reset(&end->last);
    buf_add(&end->last, bytes, len);
    return end->holds_back ? 0 : fd_write_all(end->fd, bytes, len);
}

static int end_receive(struct transport *transport, struct buf *out, struct error *err)
{
    char byte;
    TRY(fd_read_exactly(((struct end *)transport)->fd, &byte, 1));
    return buf_add(out, &byte, 1);
}

static void *open_node(void *context)
{
    struct end *node = context;
    node->opened = channel_open(&node->channel, &node->transport, &node->keys, true, NULL);
    return NULL;
}

/* The same two keys each time. What the submitter sends stays in its `last`. */
static void join(struct end *home, struct end *node)
{
    *home = *node = (struct end){ { end_send, end_receive } };
    crypto_kx_seed_keypair(home->keys.public, home->keys.secret, (uint8_t[32]){ 1 });
    crypto_kx_seed_keypair(node->keys.public, node->keys.secret, (uint8_t[32]){ 2 });
    assert_int_equal(fd_pair(&home->fd, &node->fd), 0);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, open_node, node), 0);
    assert_int_equal(channel_open(&home->channel, &home->transport, &home->keys, false, NULL), 0);
    pthread_join(thread, NULL);
    assert_int_equal(node->opened, 0);
    home->holds_back = true;
    assert_int_equal(channel_send(&home->channel, json_pack("{s:s}", "op", "list"), NULL), 0);
}

static void end_close(struct end *end)
{
    channel_close(&end->channel);
    buf_free(&end->last);
    close(end->fd);
}

#define JOINED(home, node)                 \
    AUTO(end_close) struct end home, node; \
    join(&(home), &(node))

static int deliver(const struct buf *bytes, const struct end *from, struct end *to)
{
    assert_int_equal(fd_write_all(from->fd, bytes->data, bytes->len), 0);
    return channel_receive(&to->channel, NULL, NULL);
}

static void a_message_arrives_only_once(void **state)
{
    JOINED(home, node);
    assert_int_equal(deliver(&home.last, &home, &node), 0);
    assert_int_equal(deliver(&home.last, &home, &node), -EBADMSG);
}

static void a_changed_message_is_refused(void **state)
{
    JOINED(home, node);
    home.last.data[home.last.len - 3] ^= 1;
    assert_int_equal(deliver(&home.last, &home, &node), -EBADMSG);
}

static void a_message_cannot_be_sent_back_or_into_a_later_channel(void **state)
{
    JOINED(home, node);
    JOINED(later_home, later_node);
    assert_int_equal(deliver(&home.last, &node, &home), -EBADMSG);
    assert_int_equal(deliver(&home.last, &later_home, &later_node), -EBADMSG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_arrives_only_once),
        cmocka_unit_test(a_changed_message_is_refused),
        cmocka_unit_test(a_message_cannot_be_sent_back_or_into_a_later_channel),
    };
    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
