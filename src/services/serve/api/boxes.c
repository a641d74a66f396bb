/* /v1/boxes: creating, listing, stopping and removing boxes, and running commands in them. */
#include "lib/base/text.h"
#include "services/serve/encoding.h"
#include "services/serve/pool.h"
#include "services/serve/routes.h"

#define STOP_GRACE_MS 1000

struct box_list {
    enum role role;
    json_t *boxes;
};

static int add_to_list(void *context, struct served *served, struct error *err)
{
    struct box_list *list = context;
    if (served_is_spare(served) || (!served->record && list->role != ROLE_APPROVER))
        return 0;
    return json_array_append_new(list->boxes, served_describe(served)) < 0 ? fail_memory(err) : 0;
}

int list_boxes(struct exchange *exchange, struct error *err)
{
    AUTO_JSON *boxes = json_array();
    TRY(served_each(exchange->config, add_to_list, &(struct box_list){ exchange->role, boxes },
                    err));
    return reply_json(exchange, MHD_HTTP_OK, take_ptr(&boxes), err);
}

int create_box(struct exchange *exchange, struct error *err)
{
    static const struct field fields[] = {
        { "workspace", FIELD_TEXT },    { "policy", FIELD_OBJECT }, { "env", FIELD_VARIABLES },
        { "metadata", FIELD_TEXT_MAP }, { "timeout", FIELD_COUNT }, { 0 },
    };
    json_t *body = exchange->json;
    TRY(fields_check(body, fields, err));
    json_int_t timeout = json_int_at(body, "timeout");
    AUTO_JSON *record = json_pack("{s:O*, s:O*, s:o*}", "env", json_object_get(body, "env"),
                                  "metadata", json_object_get(body, "metadata"), "deadline",
                                  timeout ? json_integer(deadline_in(timeout)) : NULL);
    const struct box_spec spec = { json_text_at(body, "workspace"), json_object_get(body, "policy"),
                                   record };
    TRY(pool_get_box(exchange->config, &spec, &exchange->served, err));
    return reply_json(exchange, MHD_HTTP_CREATED, served_describe(&exchange->served), err);
}

int show_box(struct exchange *exchange, struct error *err)
{
    return reply_json(exchange, MHD_HTTP_OK, served_describe(&exchange->served), err);
}

int stop_box(struct exchange *exchange, struct error *err)
{
    TRY(control_stop(&exchange->served.box, STOP_GRACE_MS, err));
    return reply_nothing(exchange, err);
}

int remove_box(struct exchange *exchange, struct error *err)
{
    const char *force = exchange_query(exchange, "force");
    if (force && !text_equal(force, "true") && !text_equal(force, "false"))
        return fail(err, -EINVAL, "'force' must be true or false");
    TRY(served_remove(&exchange->served, force && text_equal(force, "true"), err));
    return reply_nothing(exchange, err);
}

static json_t *exit_of(const struct command *command)
{
    return json_pack("{s:i, s:o}", "exit_code", command->exit_code, "why",
                     json_lossy(command->why.text[0] ? command->why.text : NULL));
}

static int next_line(struct exchange *exchange, struct buf *out)
{
    struct command *command = &exchange->stream.command;
    AUTO_BUF struct buf chunk = { 0 };
    enum command_event event = command_next(command, &chunk);
    if (event == COMMAND_QUIET)
        return 1;
    AUTO_JSON *line = event == COMMAND_ENDED
                          ? exit_of(command)
                          : json_pack("{s:o}", event == COMMAND_OUTPUT ? "stdout" : "stderr",
                                      json_base64(chunk.data, chunk.len));
    TRY(json_append_to(out, line));
    buf_add_text(out, "\n");
    return event != COMMAND_ENDED;
}

int run_command(struct exchange *exchange, struct error *err)
{
    static const struct field fields[] = {
        { "command", FIELD_TEXTS, true }, { "folder", FIELD_TEXT },   { "env", FIELD_VARIABLES },
        { "stdin", FIELD_TEXT },          { "timeout", FIELD_COUNT }, { 0 },
    };
    json_t *body = exchange->json;
    TRY(fields_check(body, fields, err));
    AUTO_BUF struct buf input = { 0 };
    if (json_text_at(body, "stdin"))
        TRY(base64_decode(json_text_at(body, "stdin"), &input, err));
    AUTO(job_request_free) struct job_request job = { .folder = json_text_at(body, "folder") };
    struct command *command = &exchange->stream.command;
    json_to_strlist(json_object_get(body, "command"), &job.argv);
    TRY(command_start(&exchange->served, &job, json_object_get(body, "env"), command, err));
    command_feed(command, &input);
    command_limit(command, (uint64_t)json_int_at(body, "timeout") * 1000);
    return reply_stream(exchange, "application/x-ndjson", next_line, err);
}
