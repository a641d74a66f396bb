#include "unit.h"

#include "lib/base/text.h"
#include "lib/http/body.h"
#include "lib/http/credential.h"
#include "lib/http/git_push.h"
#include "lib/http/hello.h"
#include "lib/http/http2.h"

#include <stdio.h>

#define START "POST / HTTP/1.1\r\nHost: a\r\n"
#define ID "1111111111111111111111111111111111111111"
#define NO_ID "0000000000000000000000000000000000000000"

static int parse(http_parser *parser, const char *text)
{
    AUTO(http_head_free) struct http_head head = { 0 };
    return parser(text, strlen(text), &head, NULL);
}

static void a_request_is_read_only_once_it_is_whole(void **state)
{
    static const char text[] = START "X-A: \t one two \r\nContent-Length: 12\r\n\r\nrest";
    AUTO(http_head_free) struct http_head head = { 0 };
    size_t size = strlen(text) - strlen("rest");
    for (size_t len = 0; len < size; len++)
        assert_int_equal(http_parse_request(text, len, &head, NULL), 0);
    assert_int_equal(http_parse_request(text, strlen(text), &head, NULL), size);
    assert_string_equal(http_field(&head, "x-a"), "one two");
    assert_int_equal(head.length, 12);
}

static void a_request_that_reads_two_ways_is_refused(void **state)
{
    static const char *const texts[] = {
        START "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        START "Content-Length: 1\r\nContent-Length: 1\r\n\r\n",
        START "Content-Length: 1, 1\r\n\r\n",
        START "Content-Length: +1\r\n\r\n",
        START "Content-Length:\r\n\r\n",
        START "Content-Length: 99999999999999999999\r\n\r\n",
        START "Content-Length : 1\r\n\r\n",
        START "Transfer-Encoding: gzip, chunked\r\n\r\n",
        START "Host: a\r\n\r\n",
        START "A: b\n\r\n",
        START "A: b\rC: d\r\n\r\n",
        START "A: b\r\n c\r\n\r\n",
        START ": b\r\n\r\n",
        "GET / HTTP/1.1\r\n\r\n",
        "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n",
        "get / HTTP/1.0\r\n\r\n",
        "GET  / HTTP/1.0\r\n\r\n",
        "GET /\t HTTP/1.0\r\n\r\n",
        "GET / HTTP/1.2\r\nHost: a\r\n\r\n",
        "GET /\r\n\r\n",
        "\r\nGET / HTTP/1.0\r\n\r\n",
    };
    assert_true(parse(http_parse_request, START "\r\n") > 0);
    for (size_t i = 0; i < COUNT(texts); i++)
        assert_int_equal(parse(http_parse_request, texts[i]), -EBADMSG);
}

static void a_url_is_encoded_and_nothing_else_is(void **state)
{
    static const char text[] = "GET /\xc3\xa9%41?\xff HTTP/1.0\r\nA: \xff\r\n\r\n";
    AUTO(http_head_free) struct http_head head = { 0 };
    assert_int_equal(http_parse_request(text, strlen(text), &head, NULL), strlen(text));
    assert_string_equal(head.target, "/%C3%A9%41?%FF");
    assert_string_equal(http_field(&head, "a"), "\xff");
    assert_int_equal(parse(http_parse_request, "G\xc3T / HTTP/1.0\r\n\r\n"), -EBADMSG);
    assert_int_equal(parse(http_parse_request, "GET /\x7f HTTP/1.0\r\n\r\n"), -EBADMSG);
}

static void a_reply_may_have_blanks_before_a_colon(void **state)
{
    static const char text[] = "HTTP/1.1 200 OK\r\nContent-Length \t: 2\r\n\r\n";
    static const char *const bad[] = {
        "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nTransfer-Encoding : chunked\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Length : 3\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent Length : 2\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length\v: 2\r\n\r\n",
        "HTTP/1.1 200 OK\r\nA: b\r\n : c\r\n\r\n",
    };
    AUTO(http_head_free) struct http_head head = { 0 };
    assert_int_equal(http_parse_reply(text, strlen(text), &head, NULL), strlen(text));
    assert_true(head.framing == HTTP_SIZED && head.length == 2 && head.was_repaired);
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_int_equal(parse(http_parse_reply, bad[i]), -EBADMSG);
}

static void a_head_past_a_limit_is_refused(void **state)
{
    AUTO_BUF struct buf many = { 0 };
    AUTO_BUF struct buf large = { 0 };
    buf_add_text(&many, START);
    for (size_t i = 1; i < HTTP_FIELDS_MAX; i++)
        buf_add_text(&many, "A: b\r\n");
    AUTO_FREE char *most = text_format("%s\r\n", many.data);
    assert_true(parse(http_parse_request, most) > 0);
    buf_add_text(&many, "A: b\r\n\r\n");
    assert_int_equal(parse(http_parse_request, many.data), -EMSGSIZE);
    buf_printf(&large, START "A: %*s", (int)HTTP_HEAD_MAX, "b");
    assert_int_equal(parse(http_parse_request, large.data), -EMSGSIZE);
}

static void a_request_from_the_gate_is_checked_again(void **state)
{
    struct http_head sent = { "GET", "/", .fields = { { "Host", "a" }, { "A" } }, 2 };
    static const char *const values[] = { "b", "b\r\nAuthorization: c" };
    for (size_t i = 0; i < COUNT(values); i++) {
        AUTO_BUF struct buf message = { 0 };
        AUTO(http_head_free) struct http_head got = { 0 };
        sent.fields[1].value = values[i];
        buf_put_request(&message, &sent);
        struct reader reader = reader_of(message.data, message.len);
        assert_int_equal(reader_request(&reader, &got), i == 0 ? 0 : -EBADMSG);
    }
}

/* Feeds a byte at a time. Gives how many were used. */
static ssize_t unchunk(struct http_body body, const char *text, struct buf *content)
{
    ssize_t used = 0;
    for (; text[used] && !body.ended; used++) {
        if (body.content == 0) {
            TRY(http_body_skip(&body, text + used, 1));
        } else {
            buf_add(content, text + used, 1);
            http_body_took(&body, 1);
        }
    }
    return body.ended ? used : 0;
}

static void chunks_are_read_strictly(void **state)
{
    static const char good[] = "2;a=b\r\nhe\r\n00A\r\nllo, world\r\n0\r\nA: b\r\n\r\nnext";
    static const char *const bad[] = {
        "2\nhe\r\n",
        "2\r\nhello\r\n",
        "2\r\nhe\n",
        "0x2\r\n",
        "-1\r\n",
        " 2\r\n",
        "2 \r\n",
        "2 ;a\r\n",
        "0\r\nA : b\r\n\r\n",
        "\r\n",
        "2;a\nb\r\n",
        "10000000000000002\r\n",
        "0\r\n A: b\r\n\r\n",
        "0\r\nGET / HTTP/1.1\r\n\r\n",
    };
    struct http_body body = http_request_body(&(struct http_head){ .framing = HTTP_CHUNKED });
    AUTO_BUF struct buf content = { 0 };
    assert_int_equal(unchunk(body, good, &content), strlen(good) - strlen("next"));
    assert_string_equal(content.data, "hello, world");
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_int_equal(unchunk(body, bad[i], &content), -EBADMSG);
    AUTO_FREE char *endless = text_format("1;%9000s", "");
    assert_int_equal(unchunk(body, endless, &content), -EBADMSG);
}

static void a_replys_chunks_may_have_blanks_after_a_word(void **state)
{
    static const char good[] = "2 \t; a = b\r\nhe\r\n3  \r\nllo\r\n0 \r\nA : b\r\n\r\n";
    static const char *const bad[] = {
        " 2\r\n", "2 2\r\n", "2 \n", "2\r\nhe \r\n", "0\r\nA B: c\r\n", "0\r\n : c\r\n",
    };
    const struct http_head reply = { .status = 200, .framing = HTTP_CHUNKED };
    struct http_body body = http_reply_body(&reply, "GET");
    AUTO_BUF struct buf content = { 0 };
    assert_int_equal(unchunk(body, good, &content), strlen(good));
    assert_string_equal(content.data, "hello");
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_int_equal(unchunk(body, bad[i], &content), -EBADMSG);
}

static void only_the_placeholder_is_a_credential_of_ours(void **state)
{
    static const struct {
        const char *value;
        enum credential_kind kind;
    } cases[] = {
        { "PH", CREDENTIAL_PLAIN },
        { "bearer  PH", CREDENTIAL_PLAIN },
        { "Basic Ym90OlBI", CREDENTIAL_BASIC }, /* bot:PH */
        { "Basic UEg6", CREDENTIAL_BASIC },     /* PH: */
        { "", CREDENTIAL_EMPTY },
        { "Bearer other", CREDENTIAL_FOREIGN },
        { "other PH", CREDENTIAL_FOREIGN },
        { "Bearer PH other", CREDENTIAL_FOREIGN },
        { "PH,other", CREDENTIAL_FOREIGN },
        { "Bearer Ym90OlBI", CREDENTIAL_FOREIGN },
        { "Basic UEg6b3RoZXI=", CREDENTIAL_FOREIGN }, /* PH:other */
        { "Basic YTpiOlBI", CREDENTIAL_FOREIGN },     /* a:b:PH */
        { "Basic Ym90OlBIAHg=", CREDENTIAL_FOREIGN }, /* bot:PH, a NUL, and more */
        { "Basic !", CREDENTIAL_FOREIGN },
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_int_equal(credential_read(cases[i].value, "PH").kind, cases[i].kind);
    assert_true(is_credential_header("X_API_Key", NULL));
    assert_true(is_credential_header("Private-Token", "private-token"));
    assert_false(is_credential_header("Private-Token", NULL));
}

/* A ClientHello that names a server NAMES times, in records of at most RECORD bytes. */
static void put_hello(struct buf *out, size_t names, size_t record)
{
    static const char name[] = "\0\0\0\x0b\0\x09\0\0\x06"
                               "a.test";
    AUTO_BUF struct buf hello = { 0 };
    size_t extensions = names * (sizeof name - 1);
    buf_put_u32(&hello, 1U << 24 | (uint32_t)(43 + extensions));
    buf_printf(&hello, "\3\3%32s", "");
    buf_add(&hello, "\0\0\2\x13\1\1\0", 7);
    buf_put_u16(&hello, (uint16_t)extensions);
    for (size_t i = 0; i < names; i++)
        buf_add(&hello, name, sizeof name - 1);
    for (size_t at = 0; at < hello.len; at += record) {
        size_t len = hello.len - at < record ? hello.len - at : record;
        buf_add_text(out, "\x16\3\1");
        buf_put_u16(out, (uint16_t)len);
        buf_add(out, hello.data + at, len);
    }
}

static void a_hello_is_read_across_records(void **state)
{
    for (size_t record = 1; record < 80; record++) {
        for (size_t names = 0; names <= 2; names++) {
            AUTO_BUF struct buf bytes = { 0 };
            AUTO_BUF struct buf name = { 0 };
            put_hello(&bytes, names, record);
            for (size_t len = 0; len < bytes.len; len++)
                assert_int_equal(tls_hello_name(bytes.data, len, &name), -EAGAIN);
            assert_int_equal(tls_hello_name(bytes.data, bytes.len, &name),
                             names < 2 ? 0 : -EBADMSG);
            assert_string_equal(buf_text(&name), names ? "a.test" : "");
        }
    }
}

static void first_bytes_tell_the_protocol(void **state)
{
    static const char alert[] = "\x15\3\1\0\2\1\x5a";
    assert_int_equal(tls_begins(alert, sizeof alert - 1), 1);
    assert_int_equal(tls_hello_name(alert, sizeof alert - 1, &(struct buf){ 0 }), -EBADMSG);
    assert_int_equal(tls_begins("SSH-2.0", 7), 0);
    assert_int_equal(http_begins("SSH-2.0", 7), 0);
    assert_int_equal(http_begins("GE", 2), -EAGAIN);
    assert_int_equal(http_begins("GET /", 5), 1);
    assert_int_equal(http2_begins("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 24), 1);
    assert_int_equal(http2_begins("POST ", 5), 0);
}

static void put_packet(struct buf *out, const char *text)
{
    buf_printf(out, "%04zx%s", strlen(text) + 4, text);
}

static void a_push_shows_what_it_does_to_each_ref(void **state)
{
    AUTO_BUF struct buf push = { 0 };
    AUTO_STRLIST struct strlist refs = { 0 };
    put_packet(&push, "shallow " ID "\n");
    put_packet(&push, ID " " ID " refs/heads/main~report-status");
    put_packet(&push, NO_ID " " ID " refs/tags/v1\n");
    put_packet(&push, ID " " NO_ID " refs/heads/old");
    *strchr(push.data, '~') = '\0';
    buf_add_text(&push, "0000");
    for (size_t len = 0; len < push.len; len++, strlist_free(&refs))
        assert_int_equal(git_push_refs(push.data, len, &refs), -EAGAIN);
    assert_int_equal(git_push_refs(push.data, push.len, &refs), 0);
    assert_int_equal(refs.count, 3);
    assert_string_equal(refs.items[0], "refs/heads/main");
    assert_string_equal(refs.items[1], "refs/tags/v1");
    assert_string_equal(refs.items[2], "delete:refs/heads/old");
    assert_int_equal(git_push_refs("0003", 4, &refs), -EBADMSG);
    assert_int_equal(git_push_refs("000dpush-cert", 13, &refs), -EBADMSG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_is_read_only_once_it_is_whole),
        cmocka_unit_test(a_request_that_reads_two_ways_is_refused),
        cmocka_unit_test(a_url_is_encoded_and_nothing_else_is),
        cmocka_unit_test(a_reply_may_have_blanks_before_a_colon),
        cmocka_unit_test(a_head_past_a_limit_is_refused),
        cmocka_unit_test(a_request_from_the_gate_is_checked_again),
        cmocka_unit_test(chunks_are_read_strictly),
        cmocka_unit_test(a_replys_chunks_may_have_blanks_after_a_word),
        cmocka_unit_test(only_the_placeholder_is_a_credential_of_ours),
        cmocka_unit_test(a_hello_is_read_across_records),
        cmocka_unit_test(first_bytes_tell_the_protocol),
        cmocka_unit_test(a_push_shows_what_it_does_to_each_ref),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
