#include "peer.h"

#include "lib/base/fd.h"

#include <signal.h>

#define MESSAGES_MAX 48

static bool has_ended;

struct event_base *peer_loop(void)
{
    static struct event_base *loop;
    if (!loop) {
        signal(SIGPIPE, SIG_IGN);
        loop = event_base_new();
    }
    REQUIRE(loop);
    return loop;
}

void peer_settle(void)
{
    do
        event_base_loop(peer_loop(), EVLOOP_NONBLOCK);
    while (event_base_get_num_events(peer_loop(), EVENT_BASE_COUNT_ACTIVE) > 0);
}

/* Takes from INPUT all that comes before MARK, and the mark. */
static struct reader take_until(struct reader *input, const char *mark)
{
    const uint8_t *found = memchr(input->next, (uint8_t)mark[0], input->left);
    size_t len = found ? (size_t)(found - input->next) : input->left;
    return reader_of(reader_bytes(input, len + (found != NULL)), len);
}

static int put_unquoted(struct reader input, struct buf *out)
{
    for (bool is_string = false; input.left > 0; is_string = !is_string) {
        struct reader piece = take_until(&input, QUOTE);
        if (is_string)
            buf_put_u32(out, (uint32_t)piece.left + 1);
        buf_add(out, piece.next, piece.left);
        if (is_string)
            buf_put_u8(out, 0);
    }
    return out->failed;
}

static int put_frame(struct buf *out, enum frame_kind kind, uint32_t number,
                     const struct buf *payload)
{
    uint8_t header[FRAME_HEADER_SIZE];
    TRY(payload->failed);
    frame_header(header, kind, number, payload->len);
    buf_add(out, header, sizeof header);
    return buf_add(out, payload->data, payload->len);
}

static bool is_stream(const struct link_handler *handler, uint32_t type)
{
    while (handler->type && handler->type != type)
        handler++;
    return handler->on_stream;
}

static int put_message(const struct peer *peer, struct reader message, uint32_t stream,
                       struct buf *out)
{
    AUTO_BUF struct buf fields = { 0 };
    AUTO_BUF struct buf content = { 0 };
    AUTO_BUF struct buf framed = { 0 };
    uint8_t type = reader_u8(&message);
    bool opens = is_stream(peer->config.handlers, type);
    if (opens)
        buf_put_u32(&fields, type);
    put_unquoted(take_until(&message, CONTENT), &fields);
    TRY(put_frame(out, opens ? FRAME_OPEN : FRAME_MESSAGE, opens ? stream : type, &fields));
    if (!opens || message.left == 0)
        return 0;
    TRY(put_unquoted(message, &content));
    if (peer->frame_content)
        TRY(peer->frame_content(&content, &framed));
    return put_frame(out, FRAME_DATA, stream, peer->frame_content ? &framed : &content);
}

static void on_end(void *owner, const struct error *why)
{
    REQUIRE(!has_ended && why->code < 0);
    has_ended = true;
}

static int send_messages(const struct peer *peer, int fd, struct reader input)
{
    for (uint32_t count = 1; count <= MESSAGES_MAX && input.left > 0 && !has_ended; count++) {
        AUTO_BUF struct buf frames = { 0 };
        TRY(put_message(peer, take_until(&input, NEXT), 2 * count + !peer->config.leads, &frames));
        REQUIRE(fd_write_all(fd, frames.data, frames.len) == 0);
        peer_settle();
    }
    return has_ended ? -EPIPE : 0;
}

int peer_play(const struct peer *peer, const char *bytes, size_t len)
{
    struct link_config config = peer->config;
    config.on_end = on_end;
    has_ended = false;
    int fd = -1;
    AUTO_CLOSE int own = -1;
    REQUIRE(fd_pair(&fd, &own) == 0);
    *peer->link = link_new(peer_loop(), fd, &config);
    EXPECT(*peer->link);
    int result = send_messages(peer, own, reader_of(bytes, len));
    link_free(peer->link);
    peer_settle();
    return memory_is_short() ? -ENOMEM : result;
}
