#include "unit.h"

#include "lib/base/reader.h"
#include "lib/base/text.h"
#include "lib/http/websocket.h"

#define SEED 20261225
#define ROUNDS 300
#define STAND_IN "[placeholder]"

static size_t below(size_t limit)
{
    static unsigned short state[3] = { SEED & 0xffff, SEED >> 16 };
    return (size_t)nrand48(state) % limit;
}

/* Few letters, so that near misses and overlaps are common. */
static void add_noise(struct buf *text, const char *letters, size_t len)
{
    buf_add(text, "", 0);
    for (size_t i = 0; i < len; i++)
        buf_add(text, letters + below(strlen(letters)), 1);
}

struct sample {
    struct buf secret, text, expected;
    struct scrubber scrubber;
};

static void sample_free(struct sample *sample)
{
    buf_free(&sample->secret);
    buf_free(&sample->text);
    buf_free(&sample->expected);
    scrubber_free(&sample->scrubber);
}

static void make_sample(struct sample *sample)
{
    add_noise(&sample->secret, "xy", 1 + below(12));
    const char *secret = sample->secret.data;
    for (size_t echoes = 1 + below(3); echoes > 0; echoes--) {
        add_noise(&sample->text, "xyz\n", below(8));
        buf_add(&sample->text, secret, below(sample->secret.len));
        buf_add_text(&sample->text, secret);
    }
    add_noise(&sample->text, "xyz\n", below(8));
    for (const char *at = sample->text.data; *at;) {
        const char *after = text_after(at, secret);
        buf_add(&sample->expected, after ? STAND_IN : at, after ? strlen(STAND_IN) : 1);
        at = after ? after : at + 1;
    }
    assert_int_equal(scrubber_add(&sample->scrubber, secret, STAND_IN), 0);
}

static void a_secret_split_anywhere_never_passes(void **state)
{
    for (size_t round = 0; round < ROUNDS; round++) {
        AUTO(sample_free) struct sample sample = { 0 };
        make_sample(&sample);
        const char *text = sample.text.data;
        for (size_t first = 0; first <= sample.text.len; first++) {
            for (size_t second = first; second <= sample.text.len; second++) {
                AUTO_BUF struct buf out = { 0 };
                scrub(&sample.scrubber, text, first, below(2), &out);
                scrub(&sample.scrubber, text + first, second - first, below(2), &out);
                scrub(&sample.scrubber, text + second, strlen(text + second), HOLD_NOTHING, &out);
                assert_string_equal(buf_text(&out), sample.expected.data);
                assert_null(strstr(buf_text(&out), sample.secret.data));
            }
        }
    }
}

static size_t passed(const char *text, enum scrub_hold hold)
{
    AUTO(scrubber_free) struct scrubber scrubber = { 0 };
    AUTO_BUF struct buf out = { 0 };
    scrubber_add(&scrubber, "secret-key", STAND_IN);
    scrub(&scrubber, text, strlen(text), hold, &out);
    return out.len;
}

static void what_is_held_back_does_not_confirm_a_guess(void **state)
{
    assert_int_equal(passed("the guess is secr", HOLD_LINE),
                     passed("the guess is sexx", HOLD_LINE));
    assert_int_equal(passed("data: secr\n\n", HOLD_LINE), strlen("data: secr\n\n"));
    assert_int_equal(passed("tick", HOLD_PREFIX), strlen("tick"));
    assert_int_equal(passed("tick secr", HOLD_PREFIX), strlen("tick "));
}

static void the_longer_of_two_secrets_wins(void **state)
{
    AUTO(scrubber_free) struct scrubber scrubber = { 0 };
    AUTO_BUF struct buf out = { 0 };
    scrubber_add(&scrubber, "key", "1");
    scrubber_add(&scrubber, "key-two", "2");
    for (const char *at = "key key-two key-"; *at; at++)
        scrub(&scrubber, at, 1, at[1] ? HOLD_PREFIX : HOLD_NOTHING, &out);
    assert_string_equal(out.data, "1 2 1-");
}

static void add_frame(struct buf *out, uint8_t first, const char *payload, size_t len)
{
    buf_put_u8(out, first);
    buf_put_u8(out, (uint8_t)len);
    buf_add(out, payload, len);
}

/* Checks that FRAMES are one text message around one ping, and joins the message. */
static void join_message(const struct buf *frames, struct buf *message)
{
    static const uint8_t kinds[] = { 0x01, 0x89, 0x80 };
    struct reader reader = reader_of(frames->data, frames->len);
    for (size_t i = 0; i < COUNT(kinds); i++) {
        assert_int_equal(reader_u8(&reader), kinds[i]);
        size_t len = reader_u8(&reader);
        len = len == 126 ? reader_u16(&reader) : len;
        const char *payload = reader_bytes(&reader, len);
        if (i == 1)
            assert_memory_equal(payload, STAND_IN, strlen(STAND_IN));
        else
            buf_add(message, payload, len);
    }
    assert_int_equal(reader_finish(&reader), 0);
}

static void a_secret_split_between_websocket_frames_never_passes(void **state)
{
    for (size_t round = 0; round < ROUNDS; round++) {
        AUTO(sample_free) struct sample sample = { 0 };
        make_sample(&sample);
        for (size_t split = 0; split <= sample.text.len; split++) {
            AUTO(websocket_free) struct websocket socket = { 0 };
            AUTO_BUF struct buf in = { 0 };
            AUTO_BUF struct buf out = { 0 };
            AUTO_BUF struct buf message = { 0 };
            add_frame(&in, 0x01, sample.text.data, split);
            add_frame(&in, 0x89, sample.secret.data, sample.secret.len);
            add_frame(&in, 0x80, sample.text.data + split, sample.text.len - split);
            for (size_t at = 0, len; at < in.len; at += len) {
                len = 1 + below(in.len - at);
                assert_int_equal(
                    websocket_scrub(&socket, &sample.scrubber, in.data + at, len, &out), 0);
            }
            join_message(&out, &message);
            assert_string_equal(buf_text(&message), sample.expected.data);
        }
    }
}

static void a_frame_that_cannot_be_scrubbed_is_refused(void **state)
{
    static const char *const frames[] = {
        "\x81\1a",        /* the control */
        "\xc1\1a",        /* compressed */
        "\x81\x81maska",  /* masked */
        "\x80\1a",        /* continues nothing */
        "\x01\1a\x81\1a", /* a message inside a message */
        "\x83\1a",        /* an unknown kind */
        "\x89\x7e\1\1",   /* a long ping */
    };
    for (size_t i = 0; i < COUNT(frames); i++) {
        AUTO(websocket_free) struct websocket socket = { 0 };
        AUTO(scrubber_free) struct scrubber scrubber = { 0 };
        AUTO_BUF struct buf out = { 0 };
        assert_int_equal(websocket_scrub(&socket, &scrubber, frames[i], strlen(frames[i]), &out),
                         i == 0 ? 0 : -EBADMSG);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_secret_split_anywhere_never_passes),
        cmocka_unit_test(what_is_held_back_does_not_confirm_a_guess),
        cmocka_unit_test(the_longer_of_two_secrets_wins),
        cmocka_unit_test(a_secret_split_between_websocket_frames_never_passes),
        cmocka_unit_test(a_frame_that_cannot_be_scrubbed_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
