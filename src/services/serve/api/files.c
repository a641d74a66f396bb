/* /v1/boxes/{box}/file and /folder. */
#include "services/serve/files.h"
#include "services/serve/routes.h"

/* A failure midway cuts the connection, so that a client never takes half a file for the whole. */
static int next_piece(struct exchange *exchange, struct buf *out)
{
    struct command *command = &exchange->stream.command;
    enum command_event event = command_next(command, out);
    if (event == COMMAND_ERRORS || (event == COMMAND_ENDED && command->exit_code != 0)) {
        buf_reset(out);
        return -EIO;
    }
    return event != COMMAND_ENDED;
}

int read_file(struct exchange *exchange, struct error *err)
{
    static const char type[] = "application/octet-stream";
    const char *path;
    TRY(exchange_need(exchange, "path", &path, err));
    struct reply_stream *stream = &exchange->stream;
    TRY(files_open(&exchange->served, "read", path, NULL, &stream->command, &stream->ready, err));
    if (stream->ready.len == 0)
        return reply_bytes(exchange, MHD_HTTP_OK, type, "", 0, err);
    return reply_stream(exchange, type, next_piece, err);
}

int write_file(struct exchange *exchange, struct error *err)
{
    const char *path;
    json_t *entry;
    TRY(exchange_need(exchange, "path", &path, err));
    TRY(files_entry(&exchange->served, "write", path, NULL, &exchange->body, &entry, err));
    return reply_json(exchange, MHD_HTTP_OK, entry, err);
}

int remove_file(struct exchange *exchange, struct error *err)
{
    const char *path;
    AUTO_JSON *none = NULL;
    TRY(exchange_need(exchange, "path", &path, err));
    TRY(files_call(&exchange->served, "remove", path, NULL, NULL, &none, err));
    return reply_nothing(exchange, err);
}

int list_folder(struct exchange *exchange, struct error *err)
{
    const char *path = exchange_query(exchange, "path");
    AUTO_JSON *entries = NULL;
    TRY(files_call(&exchange->served, "list", path ? path : ".", exchange_query(exchange, "depth"),
                   NULL, &entries, err));
    return reply_json(exchange, MHD_HTTP_OK, take_ptr(&entries), err);
}
