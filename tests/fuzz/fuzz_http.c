#include "fuzz.h"

#include "lib/http/body.h"
#include "lib/http/credential.h"
#include "lib/http/git_push.h"
#include "lib/http/hello.h"
#include "lib/http/http2.h"
#include "lib/http/websocket.h"

#define AUTO_HEAD AUTO(http_head_free)
#define SECRET "sk-sk-real"
#define LONGER_SECRET "sk-sk-real-too"
#define STAND_IN "<placeholder>"

/* Nothing in a head that is written out again may end its line or its word early. */
static int describe_head(const struct http_head *head, struct buf *result)
{
    for (size_t i = 0; i < head->field_count; i++) {
        const struct http_field *field = &head->fields[i];
        REQUIRE(field->name[0] && !strpbrk(field->name, ": \t\r\n"));
        REQUIRE(!strpbrk(field->value, "\r\n"));
        buf_printf(result, "%s=%s %d\n", field->name, field->value,
                   http_is_hop_field(head, field->name));
    }
    REQUIRE(!http_field(head, "content-length") || !http_field(head, "transfer-encoding"));
    REQUIRE(!head->method ||
            !(strpbrk(head->method, " \t\r\n") || strpbrk(head->target, " \t\r\n")));
    for (const char *at = head->target; at && *at; at++)
        REQUIRE((uint8_t)*at < 0x7f);
    REQUIRE(!head->reason || !strpbrk(head->reason, "\r\n"));
    return buf_printf(result, "%d %d %d\n", head->framing, http_keeps_alive(head),
                      http_is_websocket(head));
}

/* Gives how many bytes the body took. */
static ssize_t read_body(struct http_body body, const char *bytes, size_t len, size_t piece,
                         struct buf *content)
{
    size_t at = 0;
    while (at < len && !body.ended) {
        size_t offered = MIN(piece, len - at), taken = MIN(offered, body.content);
        if (taken > 0) {
            TRY(buf_add(content, bytes + at, taken));
            http_body_took(&body, taken);
            at += taken;
            continue;
        }
        ssize_t skipped = http_body_skip(&body, bytes + at, offered);
        TRY(skipped);
        REQUIRE((size_t)skipped <= offered && (skipped > 0 || body.ended));
        at += (size_t)skipped;
    }
    return (ssize_t)at;
}

/* Where a body ends must not depend on how it was cut into pieces. */
static int check_body(struct http_body body, const char *bytes, size_t len, struct buf *result)
{
    AUTO_BUF struct buf whole = { 0 };
    AUTO_BUF struct buf pieces = { 0 };
    ssize_t used = read_body(body, bytes, len, len, &whole);
    EXPECT(used == read_body(body, bytes, len, piece_size(len), &pieces));
    TRY(used);
    REQUIRE(same_bufs(&whole, &pieces));
    return buf_add(result, whole.data, whole.len);
}

static int read_head(http_parser *parse, const char *bytes, size_t len, struct http_head *head)
{
    struct error err = { 0 };
    int size = explained(parse(bytes, len, head, &err), &err);
    if (size <= 0)
        return error_code(size);
    REQUIRE((size_t)size <= len);
    AUTO_HEAD struct http_head shorter = { 0 };
    EXPECT(parse(bytes, (size_t)size - 1, &shorter, &err) == 0);
    return size;
}

static int request(const char *bytes, size_t len, struct buf *result)
{
    AUTO_HEAD struct http_head head = { 0 };
    int begins = http_begins(bytes, len);
    int size = read_head(http_parse_request, bytes, len, &head);
    TRY(size);
    buf_printf(result, "%d\n", begins);
    /* The broker must see what the gate saw. */
    AUTO_BUF struct buf message = { 0 };
    AUTO_HEAD struct http_head passed = { 0 };
    TRY(buf_put_request(&message, &head));
    struct reader reader = reader_of(message.data, message.len);
    EXPECT(reader_request(&reader, &passed) == 0);
    REQUIRE(passed.framing == head.framing && passed.length == head.length);
    TRY(describe_head(&head, result));
    return check_body(http_request_body(&head), bytes + size, len - (size_t)size, result);
}

static int reply(const char *bytes, size_t len, struct buf *result)
{
    AUTO_HEAD struct http_head head = { 0 };
    int size = read_head(http_parse_reply, bytes, len, &head);
    TRY(size);
    TRY(describe_head(&head, result));
    return check_body(http_reply_body(&head, "GET"), bytes + size, len - (size_t)size, result);
}

static int request_from_gate(const char *bytes, size_t len, struct buf *result)
{
    AUTO_HEAD struct http_head head = { 0 };
    struct reader reader = reader_of(bytes, len);
    TRY(reader_request(&reader, &head));
    return describe_head(&head, result);
}

static struct scrubber two_secrets(void)
{
    struct scrubber scrubber = { 0 };
    REQUIRE(scrubber_add(&scrubber, SECRET, STAND_IN) == 0);
    REQUIRE(scrubber_add(&scrubber, LONGER_SECRET, STAND_IN) == 0);
    return scrubber;
}

static bool has_secret(const struct buf *buf)
{
    return memmem(buf_text(buf), buf->len, SECRET, strlen(SECRET));
}

static int scrubbing(const char *bytes, size_t len, struct buf *result)
{
    AUTO(scrubber_free) struct scrubber scrubber = two_secrets();
    AUTO_BUF struct buf whole = { 0 };
    TRY(scrub_whole(&scrubber, bytes, len, &whole));
    for (size_t at = 0, piece = piece_size(len); at < len; at += piece) {
        int code = scrub(&scrubber, bytes + at, MIN(piece, len - at),
                         bytes[at] & 1 ? HOLD_LINE : HOLD_PREFIX, result);
        REQUIRE(!has_secret(result));
        TRY(code);
    }
    TRY(scrub(&scrubber, "", 0, HOLD_NOTHING, result));
    REQUIRE(!has_secret(result) && same_bufs(result, &whole));
    return 0;
}

/* Puts the messages together as a client would, and looks for the secret in each. */
static int check_frames(const struct buf *frames)
{
    AUTO_BUF struct buf message = { 0 };
    for (struct reader reader = reader_of(frames->data, frames->len); reader.left > 0;) {
        uint8_t first = reader_u8(&reader), second = reader_u8(&reader);
        size_t len = second == 127   ? reader_u64(&reader)
                     : second == 126 ? reader_u16(&reader)
                                     : second;
        const char *payload = reader_bytes(&reader, len);
        REQUIRE(payload && second < 128 && !memmem(payload, len, SECRET, strlen(SECRET)));
        if (first & 0x08)
            continue;
        TRY(buf_add(&message, payload, len));
        REQUIRE(!has_secret(&message));
        if (first & 0x80)
            buf_reset(&message);
    }
    return 0;
}

static int websocket(const char *bytes, size_t len, struct buf *result)
{
    AUTO(scrubber_free) struct scrubber scrubber = two_secrets();
    AUTO(websocket_free) struct websocket socket = { 0 };
    int code = 0;
    for (size_t at = 0, piece = piece_size(len); at < len && code == 0; at += piece)
        code = websocket_scrub(&socket, &scrubber, bytes + at, MIN(piece, len - at), result);
    TRY(check_frames(result));
    return code;
}

static int hello(const char *bytes, size_t len, struct buf *result)
{
    TRY(tls_begins(bytes, len) == 1 ? tls_hello_name(bytes, len, result) : -EBADMSG);
    REQUIRE(result->len <= len);
    return 0;
}

static int http2(const char *bytes, size_t len, struct buf *result)
{
    int stream = http2_begins(bytes, len) == 1 ? http2_first_stream(bytes, len) : -EBADMSG;
    TRY(stream);
    return http2_put_refusal(result, (uint32_t)stream, "no");
}

static int git_push(const char *bytes, size_t len, struct buf *result)
{
    AUTO_STRLIST struct strlist refs = { 0 };
    TRY(git_push_refs(bytes, len, &refs));
    return buf_put_strlist(result, &refs);
}

static int credential(const char *bytes, size_t len, struct buf *result)
{
    AUTO_FREE char *value = strndup(bytes, len);
    EXPECT(value);
    struct credential read = credential_read(value, "held");
    REQUIRE(read.scheme_len <= strlen(value));
    REQUIRE(read.kind != CREDENTIAL_PLAIN || text_ends_with(value, "held"));
    return buf_printf(result, "%d %s %s", read.kind, read.before, read.after);
}

#define ZEROS "0000000000000000000000000000000000000000"
#define ONES "1111111111111111111111111111111111111111"

const struct fuzz_target fuzz_targets[] = {
    { "http-request",
      request,
      {
          SEED("POST /a?b HTTP/1.1\r\nHost: a.test\r\nTransfer-Encoding: chunked\r\n\r\n"
               "3;x=\"y\"\r\nabc\r\n0\r\nT: v\r\n\r\n"),
          SEED("PUT http://a.test/ HTTP/1.0\r\nContent-Length: 2\r\nConnection: keep-alive, "
               "x\r\n\r\nab"),
          SEED("GET /\303\251?\377 HTTP/1.1\r\nHost: a\r\nConnection: upgrade\r\nUpgrade: "
               "websocket\r\n\r\n"),
      } },
    { "http-reply",
      reply,
      {
          SEED("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nA\r\n0123456789\r\n0\r\n\r\n"),
          SEED("HTTP/1.1 200 \r\nTransfer-Encoding : chunked\r\n\r\n1 ;x\r\na\r\n0 \r\nT : "
               "v\r\n\r\n"),
          SEED("HTTP/1.0 404 \r\nContent-Length: 1\r\nConnection: close\r\n\r\nx"),
          SEED("HTTP/1.1 101 S\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\nrest"),
      } },
    { "gate-request",
      request_from_gate,
      {
          SEED("\0\0\0\4GET\0\0\0\0\2/\0\0\0\2\0\0\0\5Host\0\0\0\0\2a\0"
               "\0\0\0\17Content-Length\0\0\0\0\0025\0"),
      } },
    { "scrub", scrubbing, { SEED("sk-" SECRET "\n" LONGER_SECRET " sk-sk-rea" SECRET "-to") } },
    { "websocket",
      websocket,
      {
          SEED("\1\5sk-sk\211\12" SECRET "\200\5-real"),
          SEED("\202\176\0\12" SECRET "\201\177\0\0\0\0\0\0\0\1x"),
      } },
    { "tls-hello",
      hello,
      {
          SEED("\26\3\1\0\76\1\0\0\72\3\3"
               "01234567890123456789012345678901"
               "\0\0\2\23\1\1\0"
               "\0\17\0\0\0\13\0\11\0\0\6a.test"),
      } },
    { "http2",
      http2,
      {
          SEED("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0\0\0\1\1\5\0\0\0\1\202"),
      } },
    { "git-push",
      git_push,
      {
          SEED("0066" ZEROS " " ONES " refs/heads/a\0 ab"
               "0062" ONES " " ZEROS " refs/heads/b0000"),
          SEED("0034shallow " ONES "0000PACK"),
      } },
    { "credential", credential, { SEED("Bearer held"), SEED("Basic dXNlcjpoZWxk") } },
    { 0 },
};
