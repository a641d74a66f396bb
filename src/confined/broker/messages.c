/* A WebSocket to a model. Each of the client's messages is a request: it is held, inspected,
 * charged and recorded, and then written afresh as one frame. The next request waits until its
 * answer is over, so that every count of tokens belongs to a known request. */
#include "confined/broker/exchange.h"

#include <sys/param.h>

/* A server may hang up on a control frame with a longer header, and then sends no usage. */
#define CONTROL_HEADER_SIZE (2 + WEBSOCKET_MASK_SIZE)

static exchange_step pass_messages;

static int refuse_frame(struct exchange *exchange)
{
    return exchange_refuse_as(exchange, STATUS_BAD_REQUEST,
                              "the WebSocket to %s is refused: Cordon reads only plain text "
                              "messages there, in well-formed frames",
                              exchange->dest.host);
}

static bool awaits_answer(const struct exchange *exchange)
{
    return exchange->charge.is_sent;
}

/* This, take_header and take_payload give 1 if they took something from the client. */
static int pass_control_frame(struct exchange *exchange, int first, size_t size)
{
    struct evbuffer *input = exchange->client->input;
    if (evbuffer_get_length(input) < size || stream_room(exchange->server) == 0)
        return 0;
    /* A server that gets a close sends no usage, so the close waits for the answer. */
    if ((first & WEBSOCKET_OPCODE) == WEBSOCKET_CLOSE && awaits_answer(exchange))
        return charge_drains(exchange) ? 0 : -ENOMEM;
    int result = limits_spend(exchange, size);
    return result == 1 ? bytes_move(input, exchange->server->output, size) ?: 1 : result;
}

static int take_header(struct exchange *exchange)
{
    struct client_frame *frame = &exchange->frame;
    uint8_t bytes[WEBSOCKET_HEADER_MAX];
    ssize_t len = evbuffer_copyout(exchange->client->input, bytes, sizeof bytes);
    struct reader header = reader_of(bytes, (size_t)MAX(len, 0));
    uint64_t payload_len;
    int first = websocket_read_client_header(&header, &payload_len, frame->mask);
    if (first < 0)
        return first == -EAGAIN ? 0 : refuse_frame(exchange);
    size_t size = (size_t)len - header.left;
    if (first & WEBSOCKET_IS_CONTROL)
        return size == CONTROL_HEADER_SIZE ? pass_control_frame(exchange, first, size + payload_len)
                                           : refuse_frame(exchange);
    if ((first & WEBSOCKET_OPCODE) != (frame->is_in_message ? 0 : WEBSOCKET_TEXT))
        return refuse_frame(exchange);
    if (payload_len > INSPECTED_BODY_MAX - body_length(exchange))
        return refuse_too_large(exchange);
    evbuffer_drain(exchange->client->input, size);
    frame->is_in_message = frame->is_in_payload = true;
    frame->is_last = first & WEBSOCKET_FINAL;
    frame->len = payload_len;
    frame->taken = 0;
    return 1;
}

static int take_payload(struct exchange *exchange)
{
    struct client_frame *frame = &exchange->frame;
    uint8_t piece[16 * KIB];
    int len = evbuffer_remove(exchange->client->input, piece,
                              MIN(sizeof piece, frame->len - frame->taken));
    int result = len < 0 ? -EIO : body_make_room(exchange, (size_t)len);
    if (result != 1)
        return result;
    for (int i = 0; i < len; i++)
        piece[i] ^= frame->mask[frame->taken++ % WEBSOCKET_MASK_SIZE];
    if (evbuffer_add(exchange->body, piece, (size_t)len) < 0)
        return -ENOMEM;
    if (frame->taken < frame->len)
        return len > 0;
    frame->is_in_payload = false;
    frame->is_in_message = !frame->is_last;
    return frame->is_last ? inspect_held_body(exchange) : 1;
}

/* Gives 1 while the WebSocket goes on. */
static int pass_answers(struct exchange *exchange)
{
    TRY(pass_download(exchange));
    if (stream_exhausted(exchange->server))
        stream_finish(exchange->reply_stream);
    int has_ended = inspect_reply_pass(exchange);
    if (awaits_answer(exchange) && exchange->charge.state != USAGE_PARTIAL)
        charge_close(exchange);
    if (has_ended == 0)
        return 1;
    if (exchange->may_get_stray_error)
        charge_give_up(exchange);
    if (has_ended < 0 || exchange->server->cut)
        return -ECONNRESET;
    stream_close(&exchange->server);
    stream_close(&exchange->client);
    return 0;
}

static int pass_messages(struct exchange *exchange)
{
    struct stream *client = exchange->client;
    int result = pass_answers(exchange);
    while (result == 1)
        result = exchange->frame.is_in_payload ? take_payload(exchange) : take_header(exchange);
    if (result < 0 || exchange->step != pass_messages || !exchange->client || !client->input_ended)
        return result;
    /* The client has stopped sending. Anything that is left is a part of a frame, or must wait. */
    if (awaits_answer(exchange))
        return charge_drains(exchange) ? 0 : -ENOMEM;
    stream_finish(exchange->server);
    return client->output_refused ? -EPIPE : 0;
}

/* Only a message that asks for nothing, such as an interruption, passes during an answer. Any other
 * may be held or refused, so it also waits until the client has been given that answer's end. */
int await_turn(struct exchange *exchange)
{
    const struct facts *facts = &exchange->facts;
    int goes_on = pass_answers(exchange);
    if (goes_on != 1)
        return goes_on;
    bool is_answering = awaits_answer(exchange) || exchange->record_left > 0;
    if (is_answering && (facts->is_billed || facts->fault || facts->tool_count > 0))
        return 0;
    return judge_facts(exchange);
}

/* The message moves in pieces, so that it counts as held until the server has taken it. */
static int send_payload(struct exchange *exchange)
{
    struct stream *server = exchange->server;
    TRY(bytes_move(exchange->body, server->output,
                   MIN(body_length(exchange), stream_room(server))));
    if (body_length(exchange) > 0)
        return 0;
    body_free(exchange);
    exchange->may_get_stray_error |= !exchange->facts.is_billed;
    facts_free(&exchange->facts);
    report_free(&exchange->report);
    exchange->charge.was_interrupted = awaits_answer(exchange);
    exchange->charge.is_sent = exchange->charge.stream;
    exchange->step = pass_messages;
    return 0;
}

/* A mask of zeros leaves the inspected bytes as they are. Masks guard against a client that chooses
 * its bytes, and this client chose its own mask too. */
static int send_header(struct exchange *exchange)
{
    static const uint8_t mask[WEBSOCKET_MASK_SIZE];
    if (exchange->server->input_ended && !awaits_answer(exchange))
        return exchange_fail(exchange, "it closed the WebSocket before the message was sent");
    AUTO_BUF struct buf header = { 0 };
    websocket_put_header(&header, WEBSOCKET_FINAL | WEBSOCKET_TEXT, mask, body_length(exchange));
    exchange->step = send_payload;
    return stream_put_buf(exchange->server, &header);
}

static int record_message(struct exchange *exchange)
{
    int result = limits_count_message(exchange);
    return result == 1 ? exchange_report(exchange, REPORT_ALLOWED, send_header) : result;
}

static int charge_message(struct exchange *exchange)
{
    return charge_open(exchange, record_message);
}

/* The rules were applied to the WebSocket as a whole, so only a message's tools can hold it. */
int authorize_message(struct exchange *exchange)
{
    if (exchange->report.held_tools.count == 0)
        return charge_message(exchange);
    return exchange_report(exchange, REPORT_AUTHORIZE, charge_message);
}

void messages_start(struct exchange *exchange)
{
    exchange->step = pass_messages;
}
