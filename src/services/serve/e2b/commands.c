/* E2B's service process.Process: starting commands, and sending them input and signals. */
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/link/control.h"
#include "services/serve/e2b/connect.h"
#include "services/serve/e2b/process.h"
#include "services/serve/encoding.h"
#include "services/serve/files.h"
#include "services/serve/routes.h"

#include <signal.h>

static int reply_done(struct exchange *exchange, struct error *err)
{
    return reply_json(exchange, MHD_HTTP_OK, json_object(), err);
}

static int find_named(const struct exchange *exchange, struct process **process, struct error *err)
{
    return process_find(exchange, json_object_get(exchange->json, "process"), process, err);
}

static struct winsize size_of(const json_t *pty)
{
    const json_t *size = json_object_get(pty, "size");
    return (struct winsize){ (uint16_t)json_int_at(size, "rows"),
                             (uint16_t)json_int_at(size, "cols") };
}

/* Without this check, init would start the command in the nearest parent folder that exists. */
static int check_folder(const struct served *served, const char *folder, char **whole,
                        struct error *err)
{
    AUTO_JSON *entry = NULL;
    int result = files_entry(served, "stat", folder, NULL, NULL, &entry, err);
    if (result == -ENOENT || (result == 0 && text_equal(json_text_at(entry, "type"), "file")))
        return fail(err, -EINVAL, "cwd '%.500s' does not exist, or is not a folder", folder);
    TRY(result);
    return (*whole = strdup(json_text_at(entry, "path"))) ? 0 : fail_memory(err);
}

static int check_start(struct exchange *exchange, uint64_t *milliseconds, struct error *err)
{
    static const struct field fields[] = {
        { "process", FIELD_OBJECT, true },
        { "pty", FIELD_OBJECT },
        { "tag", FIELD_TEXT },
        { "stdin", FIELD_FLAG },
        { 0 },
    };
    static const struct field config_fields[] = {
        { "cmd", FIELD_TEXT, true },
        { "args", FIELD_TEXTS },
        { "envs", FIELD_VARIABLES },
        { "cwd", FIELD_TEXT },
        { 0 },
    };
    const char *timeout = exchange_header(exchange, "Connect-Timeout-Ms");
    if (timeout && parse_number(timeout, UINT64_MAX / 2, milliseconds) < 0)
        return fail(err, -EINVAL, "Connect-Timeout-Ms must be a whole number");
    TRY(e2b_check_user(exchange, err));
    TRY(fields_check_known(exchange->json, fields, err));
    return fields_check_known(json_object_get(exchange->json, "process"), config_fields, err);
}

int e2b_start(struct exchange *exchange, struct error *err)
{
    uint64_t milliseconds = 0;
    TRY(check_start(exchange, &milliseconds, err));
    json_t *config = json_object_get(exchange->json, "process");
    const json_t *pty = json_object_get(exchange->json, "pty");
    const char *cwd = json_text_at(config, "cwd");
    AUTO_FREE char *folder = NULL;
    if (cwd && cwd[0])
        TRY(check_folder(&exchange->served, cwd, &folder, err));
    AUTO(job_request_free)
    struct job_request job = { pty ? TERMINAL_INPUT | TERMINAL_OUTPUT | TERMINAL_ERRORS : 0,
                               size_of(pty), folder };
    strlist_add(&job.argv, json_text_at(config, "cmd"));
    json_to_strlist(json_object_get(config, "args"), &job.argv);
    AUTO_COMMAND struct command command = COMMAND_INIT;
    TRY(command_start(&exchange->served, &job, json_object_get(config, "envs"), &command, err));
    command_limit(&command, milliseconds);
    if (!pty && json_is_false(json_object_get(exchange->json, "stdin")))
        command_feed(&command, NULL);
    return process_adopt(exchange, &command, pty, config, json_text_at(exchange->json, "tag"), err);
}

int e2b_join(struct exchange *exchange, struct error *err)
{
    AUTO_PROCESS struct process *process = NULL;
    TRY(find_named(exchange, &process, err));
    return process_follow(exchange, process, err);
}

int e2b_list_processes(struct exchange *exchange, struct error *err)
{
    return reply_json(exchange, MHD_HTTP_OK,
                      json_pack("{s:o}", "processes", process_list(exchange)), err);
}

int e2b_resize(struct exchange *exchange, struct error *err)
{
    AUTO_PROCESS struct process *process = NULL;
    TRY(find_named(exchange, &process, err));
    const json_t *pty = json_object_get(exchange->json, "pty");
    const struct winsize size = size_of(pty);
    if (pty)
        TRY(control_resize(process_connection(process), &size, err));
    return reply_done(exchange, err);
}

int e2b_signal(struct exchange *exchange, struct error *err)
{
    const char *name = json_text_at(exchange->json, "signal");
    json_int_t number = !name                                ? json_int_at(exchange->json, "signal")
                        : text_equal(name, "SIGNAL_SIGKILL") ? SIGKILL
                        : text_equal(name, "SIGNAL_SIGTERM") ? SIGTERM
                                                             : 0;
    if (number != SIGKILL && number != SIGTERM)
        return fail(err, -EINVAL, "'signal' must be SIGNAL_SIGTERM or SIGNAL_SIGKILL");
    AUTO_PROCESS struct process *process = NULL;
    TRY(find_named(exchange, &process, err));
    TRY(control_signal(process_connection(process), (int)number, err));
    return reply_done(exchange, err);
}

static int send_input(const struct exchange *exchange, const json_t *selector,
                      const json_t *message, struct error *err)
{
    const json_t *input = json_object_get(message, "input");
    const char *data = json_text_at(input, json_object_get(input, "pty") ? "pty" : "stdin");
    if (!data)
        return fail(err, -EINVAL, "'input' must have 'stdin' or 'pty'");
    AUTO_BUF struct buf bytes = { 0 };
    AUTO_PROCESS struct process *process = NULL;
    TRY(base64_decode(data, &bytes, err));
    TRY(process_find(exchange, selector, &process, err));
    return process_write(process, &bytes, err);
}

int e2b_send_input(struct exchange *exchange, struct error *err)
{
    TRY(send_input(exchange, json_object_get(exchange->json, "process"), exchange->json, err));
    return reply_done(exchange, err);
}

int e2b_close_input(struct exchange *exchange, struct error *err)
{
    AUTO_PROCESS struct process *process = NULL;
    TRY(find_named(exchange, &process, err));
    process_close_input(process);
    return reply_done(exchange, err);
}

/* The first frame names the process. That name is kept for the later frames. */
int e2b_feed_input(struct exchange *exchange, struct error *err)
{
    for (;;) {
        AUTO_JSON *frame = NULL;
        int size = connect_parse(buf_text(&exchange->body), exchange->body.len, &frame, err);
        if (size <= 0)
            return size;
        buf_consume(&exchange->body, (size_t)size);
        const json_t *data = json_object_get(frame, "data");
        if (!exchange->feed_state)
            exchange->feed_state =
                json_incref(json_object_get(json_object_get(frame, "start"), "process"));
        if (data)
            TRY(send_input(exchange, exchange->feed_state, data, err));
    }
}

int e2b_end_input(struct exchange *exchange, struct error *err)
{
    if (exchange->body.len > 0)
        return fail(err, -EINVAL, "the last frame is cut short");
    AUTO_BUF struct buf frames = { 0 };
    connect_put(&frames, json_object());
    if (connect_put_end(&frames, NULL) < 0)
        return fail_memory(err);
    return reply_bytes(exchange, MHD_HTTP_OK, CONNECT_STREAM_TYPE, frames.data, frames.len, err);
}
