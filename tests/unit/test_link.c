#include "unit.h"

#include "lib/base/fd.h"
#include "lib/wire/link.h"

#include <signal.h>

enum {
    GREETING = 1,
    BYTES = 2,
    EARLY = 1,
    LATE = 2,
};

/* A link under test, and the raw other end of its socket. */
struct bench {
    struct event_base *loop;
    struct link *link;
    int peer_fd;
    struct link *peer;
    unsigned state;
    int greetings;
    int end_code;
    struct stream *accepted;
};

static int on_greeting(void *owner, struct reader *fields)
{
    ((struct bench *)owner)->greetings++;
    return reader_finish(fields);
}

static int on_bytes(void *owner, struct stream **stream, struct reader *fields)
{
    ((struct bench *)owner)->accepted = take_ptr(stream);
    return reader_finish(fields);
}

static void on_end(void *owner, const struct error *why)
{
    ((struct bench *)owner)->end_code = why->code;
}

static void settle(struct bench *bench)
{
    for (int turn = 0; turn < 50; turn++)
        event_base_loop(bench->loop, EVLOOP_NONBLOCK | EVLOOP_ONCE);
}

static int set_up(void **state)
{
    static const struct link_handler handlers[] = {
        { GREETING, EARLY, on_greeting },
        { BYTES, IN_ANY_STATE, NULL, on_bytes },
        { 0 },
    };
    static struct bench bench;
    bench = (struct bench){ .loop = event_base_new(), .state = EARLY };
    int fd = -1;
    assert_int_equal(fd_pair(&fd, &bench.peer_fd), 0);
    bench.link = link_new(bench.loop, fd,
                          &(struct link_config){ handlers, &bench.state, on_end, &bench, 1 });
    *state = &bench;
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;
    link_free(&bench->link);
    link_free(&bench->peer);
    stream_abort(&bench->accepted);
    settle(bench);
    close_fd(&bench->peer_fd);
    event_base_free(bench->loop);
    return 0;
}

static struct stream *open_from_peer(struct bench *bench)
{
    if (!bench->peer)
        bench->peer = link_new(bench->loop, take_fd(&bench->peer_fd),
                               &(struct link_config){ .max_streams = 8, .leads = true });
    return link_open(bench->peer, BYTES, NULL);
}

static void send_raw(struct bench *bench, enum frame_kind kind, uint32_t number,
                     const void *payload, size_t len)
{
    uint8_t header[FRAME_HEADER_SIZE];
    frame_header(header, kind, number, len);
    assert_int_equal(fd_write_all(bench->peer_fd, header, sizeof header), 0);
    assert_int_equal(fd_write_all(bench->peer_fd, payload, payload ? len : 0), 0);
    settle(bench);
}

static void a_slow_reader_holds_one_window_and_loses_nothing(void **state)
{
    static const char payload[3 * STREAM_WINDOW];
    struct bench *bench = *state;
    struct stream *sender = open_from_peer(bench);
    evbuffer_add(sender->output, payload, sizeof payload);
    stream_close(&sender);
    for (int window = 0; window < 3; window++) {
        settle(bench);
        assert_int_equal(evbuffer_get_length(bench->accepted->input), STREAM_WINDOW);
        evbuffer_drain(bench->accepted->input, STREAM_WINDOW);
    }
    assert_true(stream_exhausted(bench->accepted));
    assert_false(bench->accepted->cut);
}

static void an_abort_arrives_as_a_cut_after_its_data(void **state)
{
    struct bench *bench = *state;
    struct stream *sender = open_from_peer(bench);
    evbuffer_add(sender->output, "half", 4);
    stream_abort(&sender);
    settle(bench);
    assert_int_equal(evbuffer_get_length(bench->accepted->input), 4);
    assert_true(bench->accepted->cut);
}

static void a_stream_past_the_limit_is_cut_and_the_link_lives(void **state)
{
    struct bench *bench = *state;
    struct stream *first = open_from_peer(bench), *second = open_from_peer(bench);
    settle(bench);
    assert_false(first->cut);
    assert_true(second->cut);
    assert_int_equal(bench->end_code, 0);
    stream_abort(&first);
    stream_abort(&second);
}

static void a_message_out_of_its_state_ends_the_link(void **state)
{
    struct bench *bench = *state;
    send_raw(bench, FRAME_MESSAGE, GREETING, NULL, 0);
    assert_int_equal(bench->end_code, 0);
    bench->state = LATE;
    send_raw(bench, FRAME_MESSAGE, GREETING, NULL, 0);
    assert_int_equal(bench->greetings, 1);
    assert_int_equal(bench->end_code, -EBADMSG);
}

static void data_beyond_the_credit_ends_the_link(void **state)
{
    static const char payload[STREAM_WINDOW / 4];
    struct bench *bench = *state;
    send_raw(bench, FRAME_OPEN, 3, "\0\0\0\2", 4);
    for (int quarter = 0; quarter < 4; quarter++)
        send_raw(bench, FRAME_DATA, 3, payload, sizeof payload);
    assert_int_equal(bench->end_code, 0);
    send_raw(bench, FRAME_DATA, 3, payload, 1);
    assert_int_equal(bench->end_code, -EBADMSG);
    assert_true(bench->accepted->cut);
}

static void an_oversized_frame_is_refused_by_its_header(void **state)
{
    struct bench *bench = *state;
    send_raw(bench, FRAME_MESSAGE, GREETING, NULL, FRAME_PAYLOAD_MAX + 1);
    assert_int_equal(bench->end_code, -EBADMSG);
}

static void only_a_patient_stream_waits_for_ever_for_its_reader(void **state)
{
    static const char bytes[STREAM_WINDOW + 1];
    struct bench *bench = *state;
    struct stream *stream = link_open(bench->link, BYTES, NULL), *closed = stream;
    assert_int_equal(evbuffer_add(stream->output, bytes, sizeof bytes), 0);
    stream->patient = true;
    stream_close(&stream);
    settle(bench);
    assert_false(event_pending(closed->step, EV_TIMEOUT, NULL));
    closed->patient = false;
    stream_wake(closed);
    settle(bench);
    assert_true(event_pending(closed->step, EV_TIMEOUT, NULL));
}

#define BENCH_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        BENCH_TEST(only_a_patient_stream_waits_for_ever_for_its_reader),
        BENCH_TEST(a_slow_reader_holds_one_window_and_loses_nothing),
        BENCH_TEST(an_abort_arrives_as_a_cut_after_its_data),
        BENCH_TEST(a_stream_past_the_limit_is_cut_and_the_link_lives),
        BENCH_TEST(a_message_out_of_its_state_ends_the_link),
        BENCH_TEST(data_beyond_the_credit_ends_the_link),
        BENCH_TEST(an_oversized_frame_is_refused_by_its_header),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
