/* What arrives on a link, or in a box's requests, file records and DNS queries. */
#include "peer.h"

#include "box/dns.h"
#include "lib/base/fd.h"
#include "lib/link/egress.h"
#include "lib/link/file_record.h"
#include "lib/link/request.h"
#include "lib/wire/large_message.h"

#include <sys/socket.h>

static int frames(const char *bytes, size_t len, struct buf *result)
{
    struct frame frame;
    int size = frame_parse(bytes, len, &frame);
    if (size <= 0)
        return error_code(size);
    REQUIRE(frame.kind > 0 && frame.kind < FRAME_KINDS && frame.payload.left <= FRAME_PAYLOAD_MAX);
    uint8_t header[FRAME_HEADER_SIZE];
    frame_header(header, frame.kind, frame.number, frame.payload.left);
    buf_add(result, header, sizeof header);
    TRY(buf_add(result, frame.payload.next, frame.payload.left));
    REQUIRE(same_bytes(result, bytes, (size_t)size));
    return 0;
}

enum {
    GREETING = 1,
    ECHO,
    LARGE_MESSAGE,
    STREAMS_MAX = 4,
};

/* A link whose peer is the input. */
struct endpoint {
    struct stream *echoes[STREAMS_MAX];
    struct buf *received;
    bool ended;
};

static int on_greeting(void *owner, struct reader *fields)
{
    buf_add_text(((struct endpoint *)owner)->received, reader_string(fields, 16));
    return reader_finish(fields);
}

static void echo(void *owner)
{
    struct stream **stream = owner;
    REQUIRE(evbuffer_get_length((*stream)->input) <= STREAM_WINDOW);
    stream_move(*stream, *stream);
    if (stream_exhausted(*stream))
        stream_close(stream);
}

static int on_echo(void *owner, struct stream **stream, struct reader *fields)
{
    struct endpoint *endpoint = owner;
    for (size_t i = 0; i < STREAMS_MAX && *stream; i++) {
        if (endpoint->echoes[i])
            continue;
        endpoint->echoes[i] = take_ptr(stream);
        stream_watch(endpoint->echoes[i], echo, &endpoint->echoes[i]);
    }
    return reader_finish(fields);
}

static void on_message(void *owner, struct reader *content)
{
    REQUIRE(!content || content->left <= 64);
    if (content)
        buf_add(((struct endpoint *)owner)->received, content->next, content->left);
}

static int on_large_stream(void *owner, struct stream **stream, struct reader *fields)
{
    return large_message_receive(take_ptr(stream), 64, on_message, owner);
}

static void on_end(void *owner, const struct error *why)
{
    struct endpoint *endpoint = owner;
    REQUIRE(!endpoint->ended && why->code < 0);
    endpoint->ended = true;
}

static int live_link(const char *bytes, size_t len, struct buf *result)
{
    static const struct link_handler handlers[] = {
        { GREETING, IN_ANY_STATE, on_greeting },
        { ECHO, IN_ANY_STATE, NULL, on_echo },
        { LARGE_MESSAGE, IN_ANY_STATE, NULL, on_large_stream },
        { 0 },
    };
    struct endpoint endpoint = { .received = result };
    int fd = -1;
    AUTO_CLOSE int peer = -1;
    REQUIRE(fd_pair(&fd, &peer) == 0);
    struct link *link = link_new(
        peer_loop(), fd, &(struct link_config){ handlers, NULL, on_end, &endpoint, STREAMS_MAX });
    EXPECT(link);
    for (size_t at = 0, piece = 13 * piece_size(len); at < len && !endpoint.ended; at += piece) {
        REQUIRE(fd_write_all(peer, bytes + at, MIN(piece, len - at)) == 0);
        peer_settle();
    }
    link_free(&link);
    for (size_t i = 0; i < STREAMS_MAX; i++)
        stream_abort(&endpoint.echoes[i]);
    peer_settle();
    /* A stream that there is no memory for is cut, and the link goes on. */
    return endpoint.ended || memory_is_short() ? -EPIPE : 0;
}

static int box_request(const char *bytes, size_t len, struct buf *result)
{
    struct request request;
    int size = request_parse(bytes, len, &request);
    if (size <= 0)
        return error_code(size);
    EXPECT(request_encode(&request, result) == 0);
    REQUIRE(same_bytes(result, bytes, (size_t)size));
    return 0;
}

static int box_reply(const char *bytes, size_t len, struct buf *result)
{
    struct reply reply;
    int size = reply_parse(bytes, len, &reply);
    if (size <= 0)
        return error_code(size);
    EXPECT(reply_encode(&reply, result) == 0);
    REQUIRE(same_bytes(result, bytes, (size_t)size));
    return 0;
}

static int file_record(const char *bytes, size_t len, struct buf *result)
{
    struct file_record record;
    int size = file_record_parse(bytes, len, &record);
    if (size <= 0)
        return error_code(size);
    REQUIRE(record.kind < FILE_RECORD_KINDS && record.size >= 0);
    REQUIRE(MAX(strlen(record.path), strlen(record.target)) <= FILE_RECORD_PATH_MAX);
    EXPECT(file_record_put(result, &record) == 0);
    REQUIRE(same_bytes(result, bytes, (size_t)size));
    return 0;
}

static int broker_report(const char *bytes, size_t len, struct buf *result)
{
    struct report report = { 0 };
    struct reader reader = reader_of(bytes, len);
    int code = reader_report(&reader, &report);
    if (code == 0)
        code = buf_put_report(result, &report);
    report_free(&report);
    REQUIRE(code < 0 || result->len == len);
    return code;
}

static int dns(const char *bytes, size_t len, struct buf *result)
{
    struct dns_query query;
    TRY(dns_parse_query(bytes, len, &query));
    REQUIRE(!query.name[strspn(query.name, "abcdefghijklmnopqrstuvwxyz0123456789-_.")]);
    EXPECT(dns_write_answer(&query, 0x7f010001, result) == 0);
    REQUIRE(result->len <= 512 && memcmp(result->data, bytes, 2) == 0);
    return 0;
}

#define LETTER "\0\0\0\2a\0"

const struct fuzz_target fuzz_targets[] = {
    { "frame", frames, { SEED("\3\0\0\2\0\0\0\1hi"), SEED("\4\0\0\4\0\0\0\1\0\1\0\0") } },
    { "link",
      live_link,
      {
          SEED("\1\0\0\6\0\0\0\1" LETTER "\2\0\0\4\0\0\0\3\0\0\0\2"
               "\3\0\0\2\0\0\0\3hi"
               "\2\0\0\4\0\0\0\5\0\0\0\3"
               "\3\0\0\2\0\0\0\5ho"
               "\5\0\0\0\0\0\0\5"
               "\4\0\0\4\0\0\0\3\0\0\0\0"
               "\5\0\0\0\0\0\0\3"
               "\6\0\0\0\0\0\0\3"),
      } },
    { "box-request", box_request, { SEED("\0\0\0\24\1\1" LETTER LETTER LETTER) } },
    { "box-reply", box_reply, { SEED("\0\0\0\23\1" LETTER LETTER LETTER) } },
    { "file-record",
      file_record,
      { SEED("\1\0\0\36\0\0\0\2" LETTER LETTER
             "\241\377\0\0\0\0\0\0\0\1\377\377\377\377\377\377\377\377") } },
    { "broker-report",
      broker_report,
      {
          SEED("\3" LETTER LETTER "\1\273" LETTER LETTER LETTER LETTER LETTER
               "\0\1\0\0\0\0\0\1" LETTER LETTER "\0\0\0\1" LETTER "\0\0\0\1" LETTER LETTER),
      } },
    { "dns", dns, { SEED("id\1\0\0\1\0\0\0\0\0\0\3API\4test\0\0\1\0\1") } },
    { 0 },
};
